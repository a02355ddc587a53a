"""A running node: receiving beside Orthanc, and the wait for results. It runs in a network with loopback alone."""

import json
import os
import pickle
import sys
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from statistics import median
from time import sleep

from pydicom import dcmread
from pydicom.uid import generate_uid
from sqlalchemy import select

from dicomnode.database.states import State
from dicomnode.database.tables import Case, Delivery, Run, now
from tests.benchmarks.measuring import command_seconds, ratio, spread
from tests.benchmarks.studies import SLICES
from tests.interop.orthanc import run_in_own_network, running_orthanc
from tests.support.serving import COMMAND, Served, write_config
from tests.support.studies import changed, write
from tests.support.tools import dcmtk

_ORTHANC = {"name": "pacs", "ae_title": "ORTHANC", "host": "127.0.0.1", "port": 4242}
_ROUNDS = 5
_QUIET_SECONDS = 2


class Site:
    def __init__(self, stack, setup, name, quiet_seconds):
        (folder := setup.folder / name).mkdir()
        self.setup, self.copy = setup, folder / "copy"
        stack.enter_context(running_orthanc(folder, SyncStorageArea=True, DicomPort=_ORTHANC["port"]))
        config = write_config(folder, [_ORTHANC], quiet_seconds=quiet_seconds, device=setup.device, engine=setup.engine)
        self.node = Served(config, (COMMAND, "serve"))
        stack.callback(self.node.kill)
        self.port = self.node.port

    def renew(self, number):
        """A study that neither receiver has seen."""
        images = [dcmread(path) for path in self.setup.studies[number % len(self.setup.studies)].iterdir()]
        for image in changed(images, StudyInstanceUID=generate_uid(), SeriesInstanceUID=generate_uid()):
            image.SOPInstanceUID = generate_uid()
        write(images, self.copy)
        os.sync()

    def send(self, title="CCTA_NODE"):
        port = _ORTHANC["port"] if title == "ORTHANC" else self.port
        return command_seconds(
            dcmtk("storescu"), "+sd", "-aec", title, "127.0.0.1", str(port), self.copy, TCP_NODELAY="1"
        )

    def newest(self, *columns):
        with self.node.database.read() as session:
            query = select(*columns).select_from(Case).outerjoin(Run).outerjoin(Delivery).order_by(Case.id.desc())
            return session.execute(query).first()

    def analyse_first_case(self):
        """Returns when the analysis has begun."""
        with self.node.database.write() as session:
            case = session.scalar(select(Case).filter_by(state=State.RECEIVING).order_by(Case.id))
            case.due_at = now()
        self.wait_until(case.id, State.ANALYSING)
        return case.id

    def state(self, case_id):
        with self.node.database.read() as session:
            return session.get(Case, case_id).state

    def wait_until(self, case_id, state):
        self.node.wait_for(lambda: sleep(0.2) or self.state(case_id) is state)


def _receiving(site):
    ours, theirs, busy = [], [], []
    for number in range(_ROUNDS):
        site.renew(number)
        ours.append(site.send())
        theirs.append(site.send("ORTHANC"))
        site.renew(number)
        case_id = site.analyse_first_case()
        busy.append(site.send())
        assert site.state(case_id) is State.ANALYSING, "the analysis ended before the transfer"
        site.wait_until(case_id, State.DONE)
    yield (
        f"Receiving {SLICES} slices",
        spread(ours),
        f"Orthanc {spread(theirs)}",
        f"{ratio(theirs, ours):.2f} times as fast",
    )
    yield "The same while an analysis runs", spread(busy), "the idle node", f"{ratio(busy, ours):.2f} times as slow"


def _waiting(site):
    waits, analyses = [], []
    for number in range(len(site.setup.studies)):
        site.renew(number)
        site.send()
        site.wait_until(site.newest(Case.id).id, State.DONE)
        last_image_at, stored_at = site.newest(Case.last_image_at, Delivery.ended_at)
        waits.append((stored_at - last_image_at - timedelta(seconds=_QUIET_SECONDS)).total_seconds())
        analyses.append(site.node.cases()[0]["findings"]["timings_s"]["total"])
    more = median(a - b for a, b in zip(waits, analyses, strict=True))
    yield (
        "End of the quiet period to all results in Orthanc",
        spread(waits),
        f"its analysis {spread(analyses)}",
        f"{more:.2f} s more",
    )


def node(setup):
    assert setup.studies
    (file := setup.folder / "handed-over").write_bytes(pickle.dumps(setup))
    run_in_own_network(__spec__.name, file)
    return json.loads(file.read_text())


if __name__ == "__main__":
    handed_over, rows = Path(sys.argv[1]), []
    for part, quiet in ((_receiving, 3600), (_waiting, _QUIET_SECONDS)):
        with ExitStack() as running:
            rows += part(Site(running, pickle.loads(handed_over.read_bytes()), part.__name__, quiet))
    handed_over.write_text(json.dumps(rows))
