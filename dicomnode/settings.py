"""The node's settings: a TOML file, overridden by `CCTA_NODE_*` environment variables."""

import re
import tomllib
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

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
        raise ValueError("give the path of a folder")
    return value


AeTitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, AfterValidator(_host)]
Count = Annotated[int, BeforeValidator(_not_boolean)]
Seconds = Annotated[float, BeforeValidator(_not_boolean), Field(gt=0, le=_YEAR_SECONDS)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class Listen(_Section):
    host: Host = "127.0.0.1"
    port: Count = Field(default=11112, ge=0, le=65535)  # 0 takes any free port
    ae_title: AeTitle = "CCTA_NODE"
    max_associations: Count = Field(default=32, ge=1)
    idle_seconds: Seconds = 60

    @property
    def is_loopback(self) -> bool:
        return self.host == "localhost" if _HOST_NAME.fullmatch(self.host) else ip_address(self.host).is_loopback


class Source(_Section):
    ae_title: AeTitle
    host: Annotated[str, AfterValidator(_host_or_network)]


class Destination(_Section):
    name: str = Field(min_length=1, max_length=64)
    ae_title: AeTitle
    host: Host
    port: Count = Field(ge=1, le=65535)
    timeout_seconds: Seconds = 30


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
    data_dir: Annotated[Path, BeforeValidator(_not_empty)]
    quiet_seconds: Seconds = 30
    incomplete_seconds: Seconds = 600
    analysis_timeout_seconds: Seconds = 600
    drain_seconds: Seconds = 30
    device: Literal["auto", "cpu", "cuda"] = "auto"
    listen: Listen = Listen()
    sources: tuple[Source, ...] = ()
    destinations: tuple[Destination, ...] = ()
    retry: Retry = Retry()
    results: Results = Results()

    def destination(self, name: str) -> Destination:
        for destination in self.destinations:
            if destination.name == name:
                return destination
        raise ProductError("unknown_destination", f"The settings have no destination named {name!r}.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.sources and not self.listen.is_loopback:
            raise ValueError(f"listen.host is {self.listen.host}, so at least one [[sources]] entry is needed")
        names = [destination.name for destination in self.destinations]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"more than one destination is named {repeated[0]!r}")
        return self


class _WithEnvironment(BaseSettings, Settings):
    """Apart from Settings, so that settings made in code, such as the demo's, ignore the environment."""

    model_config = SettingsConfigDict(env_prefix="CCTA_NODE_", env_nested_delimiter="__")

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        **others: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(path: Path | None) -> Settings:
    """A relative `data_dir` is taken from the file's folder, so that every command finds the same data."""
    origin = str(path) if path else "the environment (no --config FILE was given)"
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
        settings = _WithEnvironment(**values)
    except OSError as error:
        problem = error.strerror or "it cannot be read"
    except UnicodeDecodeError:
        problem = "the file must be saved as UTF-8"
    except (tomllib.TOMLDecodeError, SettingsError) as error:
        problem = str(error)
    except ValidationError as error:
        problem = "; ".join(_explain(detail) for detail in error.errors())
    else:
        folder = path.parent if path else Path()
        return settings.model_copy(update={"data_dir": (folder / settings.data_dir.expanduser()).absolute()})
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
    return f"{key} = {detail['input']!r}: {message}" if key else message
