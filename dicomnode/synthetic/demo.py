"""A study's round trip on loopback: from a small PACS through a real node and back."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from time import sleep
from typing import Any

from pydicom.uid import CTImageStorage
from sqlalchemy import select

from ai_core.errors import ProductError
from dicomnode.database.engine import Database
from dicomnode.database.states import AT_REST, State
from dicomnode.database.tables import Case
from dicomnode.intake.instances import read_header
from dicomnode.network.listener import Listener
from dicomnode.network.sender import Sender
from dicomnode.processing.analyzer import Progress
from dicomnode.processing.folder import clear_results, write_findings, write_objects
from dicomnode.service.analysis_process import LoadAnalyzer
from dicomnode.service.node import running_node
from dicomnode.settings import Destination, Listen, Retry, Settings

_PACS = "DEMO_PACS"
_QUIET_SECONDS = 2
_STAGES = {
    State.RECEIVING: "the node waits for the study to fall quiet",
    State.QUEUED: "the node analyses the study",
    State.ANALYSING: "the node analyses the study",
    State.SENDING: "the node sends its results",
}


@dataclass(frozen=True)
class RoundTrip:
    findings: dict[str, Any]
    descriptions: list[str]  # the series description of each object that the PACS received
    pages: list[Path]


def round_trip(
    images: Sequence[Path], data_dir: Path, out: Path, load_analyzer: LoadAnalyzer, progress: Progress
) -> RoundTrip:
    """Send CT images to a new node by C-STORE, and write to `out` what it sends back, with its findings."""
    clear_results(out)
    received: dict[str, bytes] = {}

    def keep(content: bytes, sender: str) -> None:
        received[read_header(BytesIO(content)).SOPInstanceUID] = content

    with closing(Listener(Listen(port=0, ae_title=_PACS), (), keep)) as pacs:
        settings = Settings(
            data_dir=data_dir,
            quiet_seconds=_QUIET_SECONDS,
            incomplete_seconds=_QUIET_SECONDS,
            drain_seconds=1,
            listen=Listen(port=0),
            destinations=(Destination(name="pacs", ae_title=_PACS, host="127.0.0.1", port=pacs.port),),
            retry=Retry(first_seconds=1, attempts=3),
        )
        progress("starting the node")
        with running_node(settings, load_analyzer) as node:
            progress(f"the PACS sends {len(images)} images")
            target = Destination(name="node", ae_title=settings.listen.ae_title, host="127.0.0.1", port=node.port)
            list(Sender(_PACS).send(target, [(path, CTImageStorage) for path in images]))
            findings, uids = _await_report(node.database, progress)
    objects = [received[uid] for uid in uids]
    write_findings(out, findings)
    descriptions = [read_header(BytesIO(content)).SeriesDescription for content in objects]
    return RoundTrip(findings, descriptions, write_objects(out, objects))


def _await_report(database: Database, progress: Progress) -> tuple[dict[str, Any], list[str]]:
    """The findings, and the SOP Instance UIDs of the objects that were delivered."""
    while True:
        with database.read() as session:
            case = session.scalars(select(Case)).one()
            if case.state is State.DONE and (run := case.last_run) and run.findings:
                return run.findings.content, [each.sop_instance_uid for each in run.objects]
            if case.state in AT_REST:
                raise ProductError(case.code or "internal_error", f"The study ended as {case.state}. {case.reason}")
            progress(_STAGES[case.state])
        sleep(0.1)
