"""The node's settings: a TOML file, overridden by `CCTA_NODE_*` environment variables."""

import re
import tomllib
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from ai_core.errors import ProductError
from reporting.run import SrClass

_HOST_NAME = re.compile(r"(?![0-9.]+$)[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?")
_YEAR_SECONDS = 365 * 24 * 3600


def _ae_title(value: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", value):
        raise ValueError("an AE title has 1 to 16 ASCII characters and no backslash")
    return value


def _host(value: str) -> str:
    if not _HOST_NAME.fullmatch(value):
        try:
            ip_address(value)
        except ValueError:
            raise ValueError("give an IP address or a host name, without a port") from None
    return value


def _host_or_network(value: str) -> str:
    return str(ip_network(value)) if "/" in value else _host(value)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


def _not_empty(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("give a path")
    return value


def _from_settings_folder(path: Path, info: ValidationInfo) -> Path:
    """So that every command finds the same files, wherever it is started."""
    return (Path((info.context or {}).get("folder", "")) / path.expanduser()).absolute()


def _postgresql(url: SecretStr) -> SecretStr:
    if not re.match(r"postgres(ql)?(\+psycopg)?://", url.get_secret_value()):
        raise ValueError("give a URL like postgresql://user@host/database, or leave it out for SQLite")
    return url


AeTitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, AfterValidator(_host)]
Place = Annotated[Path, BeforeValidator(_not_empty), AfterValidator(_from_settings_folder)]
Number = Annotated[float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False)]
Count = Annotated[int, BeforeValidator(_not_boolean)]
Seconds = Annotated[Number, Field(gt=0, le=_YEAR_SECONDS)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class ListenTls(_Section):
    certificate: Place
    key: Place
    authorities: Place | None = None
    client_certificates: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.client_certificates and not self.authorities:
            raise ValueError("authorities is needed to check the senders' certificates")
        return self


class PeerTls(_Section):
    authorities: Place
    certificate: Place | None = None
    key: Place | None = None
    server_name: Host | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("give both certificate and key, or neither")
        return self


class Listen(_Section):
    host: Host = "127.0.0.1"
    port: Count = Field(default=11112, ge=0, le=65535)  # 0 takes any free port
    ae_title: AeTitle = "CCTA_NODE"
    max_associations: Count = Field(default=32, ge=1)
    idle_seconds: Seconds = 60
    tls: ListenTls | None = None

    @property
    def is_loopback(self) -> bool:
        return self.host == "localhost" if _HOST_NAME.fullmatch(self.host) else ip_address(self.host).is_loopback


class Source(_Section):
    ae_title: AeTitle
    host: Annotated[str, AfterValidator(_host_or_network)]


class Peer(_Section):
    name: str = Field(min_length=1, max_length=64)
    ae_title: AeTitle
    host: Host
    port: Count = Field(ge=1, le=65535)
    timeout_seconds: Seconds = 30
    tls: PeerTls | None = None


class Destination(Peer):
    storage_commitment: bool = False
    commitment_seconds: Seconds = 600


class Archive(Peer):
    name: str = Field(default="archive", min_length=1, max_length=64)


class Monitoring(_Section):
    host: Host = "127.0.0.1"
    port: Count | None = Field(default=None, ge=0, le=65535)


class Retry(_Section):
    first_seconds: Seconds = 5
    longest_seconds: Seconds = 600
    attempts: Count = Field(default=30, ge=1)

    def delay_s(self, failures: int) -> float:
        return min(self.first_seconds * 2.0 ** min(failures - 1, 64), self.longest_seconds)


class Results(_Section):
    sr_class: SrClass = "comprehensive"
    text_report: bool = True
    pdf: bool = False
    segmentation: bool = False


class Settings(_Section):
    data_dir: Place
    database_url: Annotated[SecretStr, AfterValidator(_postgresql)] | None = None
    min_free_gigabytes: Number = Field(default=1, ge=0)
    keep_images_days: Number | None = Field(default=None, gt=0, le=36500)
    shadow: bool = False
    log_format: Literal["text", "json"] = "text"
    heartbeat_seconds: Seconds = 5
    quiet_seconds: Seconds = 30
    incomplete_seconds: Seconds = 600
    analysis_timeout_seconds: Seconds = 600
    drain_seconds: Seconds = 30
    device: Literal["auto", "cpu", "cuda"] = "auto"
    engine: Literal["onnx", "torch"] = "onnx"
    listen: Listen = Listen()
    sources: tuple[Source, ...] = ()
    destinations: tuple[Destination, ...] = ()
    archive: Archive | None = None
    monitoring: Monitoring = Monitoring()
    retry: Retry = Retry()
    results: Results = Results()

    def destination(self, name: str) -> Destination:
        for destination in self.destinations:
            if destination.name == name:
                return destination
        raise ProductError("unknown_destination", f"The settings have no destination named {name!r}.")

    def source_of_studies(self, destination: str | None) -> Peer:
        """Whom `fetch` asks."""
        if destination:
            return self.destination(destination)
        if not self.archive and len(self.destinations) != 1:
            raise ProductError("unknown_destination", "Add [archive] to the settings, or name a destination by --from.")
        return self.archive or self.destinations[0]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.sources and not self.listen.is_loopback:
            raise ValueError(f"listen.host is {self.listen.host}, so at least one [[sources]] entry is needed")
        names = [destination.name for destination in self.destinations]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"more than one destination is named {repeated[0]!r}")
        return self


class _Environment(BaseSettings, Settings):
    """Apart from Settings, so that settings made in code, such as the demo's, ignore the environment."""

    model_config = SettingsConfigDict(env_prefix="CCTA_NODE_", env_nested_delimiter="__")


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    tables = [key for key, value in above.items() if isinstance(value, dict) and isinstance(below.get(key), dict)]
    return below | above | {key: _merged(below[key], above[key]) for key in tables}


def load_settings(path: Path | None) -> Settings:
    origin = str(path) if path else "the environment (no --config FILE was given)"
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
        values = _merged(values, EnvSettingsSource(_Environment)())
        return Settings.model_validate(values, context={"folder": path.parent if path else ""})
    except OSError as error:
        problem = error.strerror or "it cannot be read"
    except UnicodeDecodeError:
        problem = "the file must be saved as UTF-8"
    except (tomllib.TOMLDecodeError, SettingsError) as error:
        problem = str(error)
    except ValidationError as error:
        problem = "; ".join(_explain(detail) for detail in error.errors())
    raise ProductError("bad_settings", f"Cannot use the settings in {origin}: {problem}.")


def _explain(detail: Any) -> str:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in detail["loc"]).lstrip(".")
    match detail["type"]:
        case "missing":
            return f"{key} is missing"
        case "extra_forbidden":
            return f"{key} is not a known key"
        case "tuple_type":
            return f"{key} must be a list of tables, each headed [[{key}]]"
        case "model_type":
            return f"{key} must be a table"
    message = detail["msg"].removeprefix("Value error, ")
    quoted = "" if key == "database_url" or isinstance(detail["input"], dict) else f" = {detail['input']!r}"
    return f"{key}{quoted}: {message}" if key else message
