"""A mapping file: where each of our tables comes from, in a site that has tables of its own."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from sqlalchemy import Table

from ...schema.tables import SITE_TABLES, doctor_groups
from ..delimited import Escapes, Quoting
from ..errors import EtlError
from .sources import DELETED, Wanted, plain, required_of

TABLES = {table.name: table for table in SITE_TABLES}

Cell = Annotated[str, BeforeValidator(lambda value: value if isinstance(value, list | dict) else str(value))]
BadRows = Literal["refuse", "set-aside"]


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _name_the_valid_keys(cls, given: object) -> object:
        if isinstance(given, dict) and (unknown := sorted(given.keys() - cls.model_fields.keys())):
            raise ValueError(f"unknown key {unknown[0]} (valid: {', '.join(cls.model_fields)})")
        return given


class Part(_Section):
    """One file or SELECT. `columns`, `constants`, `values` and `skip` are keyed by our column names."""

    file: str | None = None
    select: str | None = None
    mode: Literal["append", "mirror"] = "append"
    time_column: str | None = None
    overlap_hours: float = Field(24, ge=0, le=100_000)
    max_deleted_share: float = Field(0.2, ge=0, le=1)
    columns: dict[str, str] = {}
    ignore: list[str] = []
    constants: dict[str, Cell] = {}
    values: dict[str, dict[str, Cell]] = {}
    skip: dict[str, list[Cell]] = {}
    encoding: str | None = None
    dates: Literal["day-first", "month-first"] | None = None
    timezone: str | None = None
    time_format: str | None = None
    quoting: Quoting | None = None
    escapes: Escapes | None = None
    null: Annotated[list[str], BeforeValidator(_listed)] = []
    split: str | None = None
    sheet: str | None = None
    name: str | None = None
    deleted_column: str | None = None
    bad_rows: BadRows | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.file is None) == (self.select is None):
            raise ValueError("give either file or select")
        if self.time_column and self.mode == "mirror":
            raise ValueError('a mirror is read whole, so time_column goes only with mode = "append"')
        return self

    def wanted(self, table: Table) -> Wanted:
        """Columns that the mapping does not rename are looked for under our own names."""
        taken = {plain(name) for name in (*self.columns.values(), *self.ignore)}
        headers = {column.name: column.name for column in table.columns if plain(column.name) not in taken}
        required = [*required_of(table), *self.columns, *self.values, *self.skip]
        headers = {column: column for column in required} | headers | self.columns
        headers = {ours: theirs for ours, theirs in headers.items() if ours not in self.constants}
        if self.deleted_column:
            headers[DELETED] = self.columns.get(self.deleted_column, self.deleted_column)
        return Wanted(headers, [*required, DELETED])

    def label(self, mapping: str) -> str:
        """What the source is known by, through edits of its query, its file and its mode."""
        return f"name {self.name}" if self.name else f"mapping {mapping} {sorted(self.constants.items())}"


Parts = Annotated[list[Part], BeforeValidator(_listed), Field(min_length=1)]


class MappingFile(_Section):
    version: Literal[1] = 1
    database: str | None = Field(None, repr=False)
    database_env: str | None = None
    bad_rows: BadRows = "refuse"
    subqueries: dict[str, str | dict[str, str]] = {}  # a SELECT, or its versions by the table that each needs
    tables: dict[str, Parts] = Field(min_length=1)

    @model_validator(mode="after")
    def _fits_our_tables(self) -> Self:
        for name, parts in self.tables.items():
            if name not in TABLES:
                raise ValueError(f"unknown table {name} (valid: {', '.join(TABLES)})")
            if TABLES[name] is doctor_groups:
                parts[:] = map(_as_memberships, parts)
            if len({(part.label(""), part.mode) for part in parts}) > len({part.label("") for part in parts}):
                raise ValueError(f"the sources of {name} differ in mode, so each needs a name of its own")
            for part in parts:
                _check_columns(TABLES[name], [*part.columns, *part.constants, *part.values, *part.skip])
                if part.select and bool(self.database) == bool(self.database_env):
                    raise ValueError(f"the select of {name} needs either database or database_env at the top")
        return self


def _as_memberships(part: Part) -> Part:
    """One that the source has dropped must end, however many end with it."""
    if part.time_column or ("mode" in part.model_fields_set and part.mode != "mirror"):
        raise ValueError(
            "doctor_groups is always a mirror, so that leaving counts; drop mode and time_column"
        )
    share = part.max_deleted_share if "max_deleted_share" in part.model_fields_set else 1
    return part.model_copy(update={"mode": "mirror", "max_deleted_share": share})


def _check_columns(table: Table, names: list[str]) -> None:
    if unknown := [name for name in names if name not in table.columns]:
        raise ValueError(
            f"{table.name} has no column {unknown[0]} (valid: {', '.join(table.columns.keys())})"
        )


def read_mapping(path: Path) -> MappingFile:
    try:
        return MappingFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except RecursionError:
        raise EtlError(f"{path.name} has brackets that are nested too deeply; correct it.") from None
    except ValidationError as error:  # its own text quotes the input, password and all
        first = error.errors()[0]
        place = ".".join(part for part in first["loc"] if isinstance(part, str))
        problem = first["msg"].removeprefix("Value error, ")
        raise EtlError(f"{path.name}{place and ', '}{place}: {problem}; correct the mapping.") from None
    except ValueError as error:
        raise EtlError(f"{path.name} is not TOML in UTF-8 ({error}); correct it.") from None
