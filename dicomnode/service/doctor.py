"""The self-test: whether this installation could take in, analyse and deliver a study now."""

import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distributions
from tempfile import TemporaryFile
from typing import Literal

from pydicom import uid
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from sqlalchemy import func, select

from ai_core.errors import ProductError
from dicomnode.database import audit, workers
from dicomnode.database.engine import Database
from dicomnode.database.states import State
from dicomnode.database.tables import Case
from dicomnode.intake import codec_problems
from dicomnode.intake.limits import DECODERS
from dicomnode.network.caller import Caller, refusal_of, status_of, while_connected
from dicomnode.network.commitment import COMMITMENT
from dicomnode.network.retrieval import FIND, MOVE
from dicomnode.network.server import naming_the_port
from dicomnode.network.tls import server_context
from dicomnode.service.models import ModelStore
from dicomnode.service.storage import check_free_space
from dicomnode.settings import Destination, Peer, Settings

_SR_CLASSES = {
    "comprehensive": uid.ComprehensiveSRStorage,
    "enhanced": uid.EnhancedSRStorage,
    "comprehensive-3d": uid.Comprehensive3DSRStorage,
}


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "problem"]
    message: str
    code: str | None = None


class _Warning(Exception):
    """The node works, but perhaps not as it is meant to."""


def examine(settings: Settings) -> Iterator[Finding]:
    """One failed check does not keep the others from running."""
    checks: dict[str, Callable[[Settings], str]] = {
        "settings": _settings,
        "database": _database,
        "disk": _disk,
        "cases": _cases,
        "listener": _listener,
        "codecs": _codecs,
        "model": _model,
        "device": _device,
    }
    for each in settings.destinations:
        checks[f"destination {each.name}"] = partial(_peer, each, _result_classes(settings, each))
    if settings.archive:
        checks["archive"] = partial(_peer, settings.archive, [FIND, MOVE])
    for name, check in checks.items():
        try:
            yield Finding(name, "ok", check(settings))
        except _Warning as warning:
            yield Finding(name, "warning", str(warning))
        except ProductError as error:
            yield Finding(name, "problem", error.message, error.code)
        except OSError as error:
            yield Finding(name, "problem", str(error), "storage_fault")


def _settings(settings: Settings) -> str:
    if settings.shadow or not settings.destinations:
        raise _Warning(f"No result is sent: {'shadow mode is on' if settings.shadow else 'there is no destination'}.")
    days = settings.keep_images_days
    return f"They are valid. Received images are kept for {f'{days:g} days' if days else 'ever'}."


def _opened(settings: Settings) -> closing[Database]:
    return closing(Database(settings.data_dir, settings.database_url))


def _database(settings: Settings) -> str:
    with _opened(settings) as database, database.read() as session:
        entries, connection = audit.verify(session).entries, session.connection()
        version = ".".join(map(str, connection.dialect.server_version_info or ()))
        if settings.database_url is None:
            if (verdict := connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
                raise ProductError("storage_fault", f"The database is damaged: {verdict}")
        elif any(
            connection.exec_driver_sql(f"SHOW {each}").scalar() == "off" for each in ("fsync", "synchronous_commit")
        ):
            raise ProductError("bad_settings", "PostgreSQL can lose commits: turn on fsync and synchronous_commit.")
    return f"{'PostgreSQL' if settings.database_url else 'SQLite'} {version}; {entries} audit entries, all intact."


def _disk(settings: Settings) -> str:
    with TemporaryFile(dir=settings.data_dir) as file:
        file.write(b"test")
    check_free_space(settings)
    if settings.data_dir.stat().st_mode & 0o007:
        raise _Warning(f"Any user may enter {settings.data_dir}, though its files are private: chmod 700 it.")
    return f"{settings.data_dir} is writable, with {shutil.disk_usage(settings.data_dir).free / 1e9:.0f} GB free."


def _cases(settings: Settings) -> str:
    stuck = select(Case.state, func.count()).where(Case.state.in_((State.FAILED, State.HELD))).group_by(Case.state)
    with _opened(settings) as database, database.read() as session:
        if counts := [f"{count} {state}" for state, count in session.execute(stuck)]:
            raise _Warning(f"Cases wait for an operator: {', '.join(counts)}.")
    return "None is failed or held."


def _listener(settings: Settings) -> str:
    listen = settings.listen
    if listen.tls:
        server_context(listen.tls)
    with _opened(settings) as database, database.read() as session:
        running = workers.alive(session, settings.heartbeat_seconds)
    if workers.SERVER in running:
        return f"The node is running, with {len(running) - 1} further workers."
    family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
    with naming_the_port(listen.host, listen.port):
        socket.create_server((listen.host, listen.port), family=family).close()
    raise _Warning(f"The node is not running. It could listen on {listen.host} port {listen.port}.")


def _codecs(settings: Settings) -> str:
    if problems := codec_problems():
        raise ProductError("unsupported_syntax", " ".join(f"{name}: {why}" for name, why in problems.items()))
    return f"All {len(DECODERS)} transfer syntaxes decode."


def _model(settings: Settings) -> str:
    store = ModelStore(settings.data_dir)
    info = store.checked(str(store.active), settings.engine).info
    return f"{info.name} ({info.checksum[:8]}) is whole, and its networks run."


def _device(settings: Settings) -> str:
    from ai_core.models.bundle import Bundle
    from ai_core.models.check import try_out
    from ai_core.models.loading import load_engine

    if {"onnxruntime", "onnxruntime-gpu"} <= {each.name for each in distributions()}:
        advice = "uninstall both, then install one"
        raise ProductError("no_cuda", f"onnxruntime and onnxruntime-gpu overwrite each other's files: {advice}.")
    bundle = Bundle.load()
    try_out(bundle, engine := load_engine(bundle, settings.device, settings.engine))
    if engine.device == "cpu" and settings.device == "auto" and shutil.which("nvidia-smi"):
        raise _Warning("There is an NVIDIA driver, but the networks ran on the CPU: are CUDA's libraries installed?")
    return f"The networks ran on {engine.device}, with the {settings.engine} engine."


def _result_classes(settings: Settings, destination: Destination) -> list[str]:
    wanted = {
        _SR_CLASSES[settings.results.sr_class]: True,
        uid.SecondaryCaptureImageStorage: True,
        uid.EncapsulatedPDFStorage: settings.results.pdf,
        uid.SegmentationStorage: settings.results.segmentation,
        COMMITMENT: destination.storage_commitment,
    }
    return [sop_class for sop_class, needed in wanted.items() if needed]


def _peer(peer: Peer, sop_classes: list[str], settings: Settings) -> str:
    with Caller(settings.listen.ae_title).associated(peer, [Verification, *sop_classes]) as link, while_connected(peer):
        if refusals := [refusal.message for each in sop_classes if (refusal := refusal_of(each, link, peer))]:
            raise ProductError("class_refused", " ".join(refusals))
        if not refusal_of(Verification, link, peer) and (status := status_of(link.send_c_echo(), peer)):
            raise _Warning(f"It answered {status:04X} to C-ECHO.")
    return f"It answers{' over TLS' if peer.tls else ''}, and accepts every class that is needed."
