"""Every setting, read from `MEDNET_*` environment variables and from `.env`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from .errors import JobError

AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    """docs/settings.md says what each one does."""

    model_config = SettingsConfigDict(
        env_prefix="MEDNET_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        populate_by_name=True,
        protected_namespaces=(),
        hide_input_in_errors=True,
    )

    home: AbsolutePath = Path("~/.mednet")
    postgres_url: SecretStr | None = None
    neo4j_url: str | None = None
    neo4j_user: str = "neo4j"
    neo4j_password: SecretStr | None = None
    neo4j_database: str = "neo4j"
    neo4j_browser_url: str | None = None

    neo4j_heap_mb: Annotated[int, Field(ge=256)] | None = None
    neo4j_page_cache_mb: Annotated[int, Field(ge=32)] | None = None
    neo4j_java_options: str = ""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    model: str = "hybrid"
    model_config_file: AbsolutePath | None = Field(None, validation_alias="MEDNET_MODEL_CONFIG")
    horizon_days: Positive = 7
    seed: NonNegativeInt = 0
    text_encoder: str = "tfidf"
    training_timeout_minutes: Positive = 120
    keep_models: PositiveInt = 5

    view_list_size: PositiveInt = 20
    answer_list_size: PositiveInt = 10
    topic_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    publish_tolerance: Annotated[float, Field(ge=0)] = 0.1
    experts_per_question: NonNegativeInt = 3
    open_requests_cap: NonNegativeInt = 5
    route_days: Positive = 7

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"


def load_settings() -> Settings:
    try:
        return Settings()  # pyright: ignore[reportCallIssue]
    except UnicodeDecodeError:
        raise JobError(".env is not UTF-8 text; save it as UTF-8.") from None
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]).upper().removeprefix("MEDNET_")
        reason = first["msg"].removeprefix("Value error, ")
        raise JobError(
            f"MEDNET_{name} is not valid ({reason}); mend it in the environment or .env."
        ) from None
