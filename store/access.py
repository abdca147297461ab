"""The ports and passwords of a home's local servers, in a file that only their owner can read."""

import secrets
import socket
import tempfile
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from .errors import SiteError

HOST = "127.0.0.1"
# Below the range that Linux gives to outgoing connections, one of which could take a port before its server.
PORTS = range(20000, 32000)


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_port(wanted: int | None = None) -> int:
    while not (wanted and is_free(wanted)):
        wanted = secrets.choice(PORTS)
    return wanted


def _token() -> str:
    return secrets.token_hex(16)


class Access(BaseModel):
    version: Literal[1] = 1
    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    postgres_port: int = Field(default_factory=free_port)
    bolt_port: int = Field(default_factory=free_port)
    http_port: int = Field(default_factory=free_port)
    postgres_password: str = Field(default_factory=_token, repr=False)
    neo4j_password: str = Field(default_factory=_token, repr=False)

    @property
    def postgres_url(self) -> str:
        password = quote(self.postgres_password, safe="")
        return f"postgresql://mednet:{password}@{HOST}:{self.postgres_port}/postgres"

    @property
    def neo4j_url(self) -> str:
        return f"bolt://{HOST}:{self.bolt_port}"

    def save(self, home: Path) -> None:
        with tempfile.NamedTemporaryFile("w", dir=home, prefix=".servers", delete=False) as draft:
            draft.write(self.model_dump_json(indent=2))
        Path(draft.name).replace(access_file(home))


def access_file(home: Path) -> Path:
    return home / "servers.json"


def read_access(home: Path) -> Access:
    file = access_file(home)
    try:
        return Access.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        raise SiteError(
            f"There are no servers in {home} yet; run `mednet up`, "
            "or set MEDNET_POSTGRES_URL and MEDNET_NEO4J_URL to use your own."
        ) from None
    except ValidationError:
        raise SiteError(f"{file} is damaged or from a newer mednet; restore it, or upgrade.") from None
