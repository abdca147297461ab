"""Every setting, read from `MEDNET_*` environment variables and from `.env`."""

import json
import re
import shlex
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from dotenv.parser import parse_stream
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
    NonNegativeInt,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from .catalogue import ATLAS, CHECK, IMPORT, REFRESH, SYNC, UPDATE, Job
from .cron import OFF, checked_line
from .errors import SiteError
from .misspellings import is_from_kubernetes, meant_by

FEWEST_KEY_BYTES = 16
DISCOVERY_PATH = "/.well-known/openid-configuration"
PLAIN_URL = re.compile(r"https?://[^\s/\\@?#]+(/[^\s?#]*)?")  # without a user, a query or a fragment
NEO4J_URL = re.compile(r"(bolt|neo4j)(\+s|\+ssc)?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?/?(\?.*)?", re.I)


def _neo4j_url(url: str) -> str:
    if not NEO4J_URL.fullmatch(url):
        raise ValueError("write it as bolt://HOST:7687 or neo4j+s://HOST, without user or password")
    return url


def _webhook_url(url: SecretStr) -> SecretStr:
    with suppress(ValidationError):
        return SecretStr(str(HttpUrl(url.get_secret_value())))
    raise ValueError("write it as https://HOST/PATH")


def webhook_key(secret: SecretStr | None) -> bytes:
    """What signs a webhook. Standard Webhooks writes it in base64, after `whsec_`."""
    written = secret.get_secret_value().strip().removeprefix("whsec_").rstrip("=") if secret else ""
    with suppress(ValueError):
        if len(key := b64decode(written + "=" * (-len(written) % 4), validate=True)) >= FEWEST_KEY_BYTES:
            return key
    raise ValueError("a webhook needs one such as `echo whsec_$(openssl rand -base64 32)` prints")


def is_protected(url: str) -> bool:
    """Whether what is sent there is encrypted, or stays on this machine."""
    with suppress(ValueError):
        parsed = HttpUrl(url)
        host = (parsed.host or "").strip("[]")
        return parsed.scheme == "https" or host == "localhost" or ip_address(host).is_loopback
    return False


def _issuer(url: str) -> str:
    url = url.strip().removesuffix(DISCOVERY_PATH)  # providers often show that address
    if not (PLAIN_URL.fullmatch(url) and is_protected(url)):
        raise ValueError("write it as https://HOST/PATH; http is only for loopback")
    return url


def _console_url(url: str) -> str:
    url = url.strip().rstrip("/")
    if not (PLAIN_URL.fullmatch(url) and is_protected(url)) or urlsplit(url).path:
        raise ValueError("write it as https://HOST, without a path; http is only for loopback")
    return url


def _claim_values(given: object) -> object:
    if not isinstance(given, str):
        return given
    if given.lstrip().startswith("["):  # for values that hold commas, as LDAP's names do
        return json.loads(given)
    return [value.strip() for value in given.split(",") if value.strip()]


def _shell_words(options: str) -> str:
    shlex.split(options)
    return options


AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
AnyCase = BeforeValidator(str.lower)
ClaimValues = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_claim_values)]
CronLine = Annotated[str, AfterValidator(checked_line)]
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
    neo4j_url: Annotated[str, AfterValidator(_neo4j_url)] | None = None
    neo4j_user: str = "neo4j"
    neo4j_password: SecretStr | None = None
    neo4j_database: str = "neo4j"
    neo4j_browser_url: str | None = None

    neo4j_heap_mb: Annotated[int, Field(ge=256)] | None = None
    neo4j_page_cache_mb: Annotated[int, Field(ge=32)] | None = None
    neo4j_java_options: Annotated[str, AfterValidator(_shell_words)] = ""

    device: Annotated[Literal["auto", "cpu", "cuda"], AnyCase] = "auto"
    model: str = "hybrid"
    model_config_file: AbsolutePath | None = Field(None, validation_alias="MEDNET_MODEL_CONFIG")
    horizon_days: Positive = 7
    seed: NonNegativeInt = 0
    text_encoder: str | None = None
    encoder_folder: AbsolutePath | None = None
    training_timeout_minutes: Positive = 120
    keep_models: PositiveInt = 5

    view_list_size: PositiveInt = 20
    answer_list_size: PositiveInt = 10
    topic_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    publish_tolerance: Annotated[float, Field(ge=0)] = 0.1
    update_budget: NonNegativeInt = 10_000
    follow_budget: NonNegativeInt = 2_000
    experts_per_question: NonNegativeInt = 3
    open_requests_cap: NonNegativeInt = 5
    route_days: Positive = 7
    old_questions_per_day: NonNegativeInt = 10

    api_host: str = "127.0.0.1"
    api_port: Annotated[int, Field(ge=0, le=65535)] = 8000
    api_rate: Positive = 500
    keep_impressions_days: Positive = 90

    console_url: Annotated[str, AfterValidator(_console_url)] | None = None
    oidc_issuer: Annotated[str, AfterValidator(_issuer)] | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid profile email"
    oidc_roles_claim: str = "roles"
    oidc_admins: ClaimValues = ()
    oidc_editors: ClaimValues = ()
    oidc_analysts: ClaimValues = ()
    oidc_allow_keys: bool = False

    webhook_url: Annotated[SecretStr, AfterValidator(_webhook_url)] | None = None
    webhook_secret: SecretStr | None = None
    keep_notifications_days: Positive = 30

    schedule_sync: CronLine = SYNC.cron
    schedule_update: CronLine = UPDATE.cron
    schedule_refresh: CronLine = REFRESH.cron
    schedule_check: CronLine = CHECK.cron
    schedule_atlas: CronLine = ATLAS.cron
    schedule_import: AbsolutePath | None = None
    follow: bool | None = None
    retry_seconds: Positive = 30
    keep_runs_days: Positive = 30

    monitor_host: str = "127.0.0.1"
    monitor_port: Annotated[int, Field(ge=0, le=65535)] = 9464
    max_sync_lag_minutes: Positive = 15
    max_list_lag_minutes: Positive = 30
    max_release_age_hours: Positive = 36
    min_free_disk_mb: NonNegativeInt = 500
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    log_format: Annotated[Literal["text", "json"], AnyCase] = "text"

    @field_validator("webhook_secret")
    @classmethod
    def _can_sign(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if info.data.get("webhook_url"):
            webhook_key(secret)
        return secret

    @model_validator(mode="after")
    def _has_all_of_sign_on_or_none(self) -> Self:
        """With a part missing, keys would go on opening a console that its site thinks closed to them."""
        fields = type(self).model_fields
        if all(getattr(self, name) == fields[name].default for name in fields if name.startswith("oidc_")):
            return self
        needed = "oidc_issuer", "oidc_client_id", "oidc_client_secret", "console_url"
        missing = [f"MEDNET_{name.upper()}" for name in needed if not getattr(self, name)]
        if not (self.oidc_admins or self.oidc_editors or self.oidc_analysts):
            missing.append("one of MEDNET_OIDC_ADMINS, MEDNET_OIDC_EDITORS and MEDNET_OIDC_ANALYSTS")
        if missing:
            raise SiteError(f"Single sign-on is half set up; also set {', '.join(missing)}.")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        for source in (env_settings, dotenv_settings):
            assert isinstance(source, EnvSettingsSource)
            source.env_vars = _screened(source.env_vars)
        return init_settings, env_settings, dotenv_settings

    @property
    def keeps_follower(self) -> bool:
        """A follower syncs and updates, so unless it is asked for it does not override their being off."""
        return OFF not in (self.schedule_sync, self.schedule_update) if self.follow is None else self.follow

    @property
    def console_takes_keys(self) -> bool:
        return self.oidc_issuer is None or self.oidc_allow_keys

    def cron(self, job: Job) -> str:
        """The job's own timetable."""
        return OFF if job is IMPORT else getattr(self, f"schedule_{job.name}", job.cron)


def _screened(variables: Mapping[str, str | None]) -> dict[str, str]:
    """Without those that Kubernetes sets. A misspelt one is refused, since the default would apply unseen."""
    fields = Settings.model_fields
    known = {f"MEDNET_{name.upper()}" for name in fields}
    known |= {field.validation_alias for field in fields.values() if isinstance(field.validation_alias, str)}
    kept = {
        name: value
        for name, value in variables.items()
        if value and not is_from_kubernetes(name.upper(), value)
    }
    for name in map(str.upper, kept):
        if meant := meant_by(name, known):
            raise SiteError(f"{name} is not a setting; write {meant}, in the environment or .env.")
    return kept


def _refuse_unreadable_lines(file: Path) -> None:
    """The reader of .env would pass over them."""
    if file.is_file():
        with file.open(encoding="utf-8-sig") as lines:
            unreadable = [line.original.string for line in parse_stream(lines) if line.error]
        if name := re.search(r"\bMEDNET_\w+", "".join(unreadable), re.I):
            raise SiteError(f"{name[0]} in .env cannot be read; write it as NAME=value, and close any quote.")


def load_settings() -> Settings:
    try:
        _refuse_unreadable_lines(Path(".env"))
        return Settings()  # pyright: ignore[reportCallIssue]
    except UnicodeDecodeError:
        raise SiteError(".env is not UTF-8 text; save it as UTF-8.") from None
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]).upper().removeprefix("MEDNET_")
        reason = first["msg"].removeprefix("Value error, ")
        raise SiteError(
            f"MEDNET_{name} is not valid ({reason}); mend it in the environment or .env."
        ) from None
