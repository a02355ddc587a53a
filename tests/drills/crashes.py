"""Kill the node and its workers at random while studies flow and the PACS misbehaves, then look for losses.

    python -m tests.drills.crashes --seed 1 --kills 100 [--postgresql]

The seed fixes the choices, but not how they interleave. The analyzer is the tests' quick stand-in.
"""

import argparse
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from threading import Event
from time import monotonic, sleep

from pydicom import dcmread
from pydicom.uid import CTImageStorage
from sqlalchemy import select

from ai_core.errors import PassingFault
from dicomnode.database import audit
from dicomnode.database.engine import Database, DatabaseFault
from dicomnode.database.images import image_paths
from dicomnode.database.states import AT_REST, State
from dicomnode.database.tables import Case, Run
from dicomnode.logs import silence_dicom_libraries
from dicomnode.network.sender import Sender
from dicomnode.settings import Peer, load_settings
from tests.support.peers import ABORT, Pacs, free_port
from tests.support.postgresql import Cluster
from tests.support.serving import WITH_STAND_IN, WORKER_WITH_STAND_IN, Served, write_config
from tests.support.stand_in import Script
from tests.support.studies import STUDY_UID, series, write
from tests.support.waiting import wait_for

_MOMENTS = ("receiving", "analysing", "sending", "any")
_STUDIES_UNDER_WAY = 4
_TIMEOUT_SECONDS = 2
_AIM_SECONDS = 20


class MoodyPacs(Pacs):
    def __init__(self, rng):
        super().__init__()
        self.rng, self.storing, self.moods, self.calm = rng, Event(), Counter(), Event()

    def misbehave(self):
        while not self.calm.wait(self.rng.uniform(1, 6)):
            mood = self.rng.choice(["down", "stall", "refuse", "abort", "forget to answer"])
            self.moods[mood] += 1
            if mood == "down":
                self.go_down()
                self.calm.wait(self.rng.uniform(0.5, 3))
                self.come_up()
            else:
                self.answers = [0] * self.rng.randrange(4) + [{"refuse": 0xA700, "abort": ABORT}.get(mood, mood)]
        self.answers = []

    def _store(self, event):
        self.storing.set()
        with suppress(IndexError):
            if self.answers[0] in ("stall", "forget to answer"):
                if self.answers.pop(0) == "forget to answer":
                    super()._store(event)
                sleep(_TIMEOUT_SECONDS + 1)
                return 0xA700
        return super()._store(event)


class Drill:
    def __init__(self, stack, folder, seed, postgresql):
        self.rng, self.folder, self.over, self.receiving = Random(seed), folder, Event(), Event()
        self.pacs = stack.enter_context(closing(MoodyPacs(Random(f"{seed} PACS"))))
        self.cluster = stack.enter_context(closing(Cluster())) if postgresql else None
        self.node = Peer(name="node", ae_title="CCTA_NODE", host="127.0.0.1", port=free_port())
        values = {"listen.port": self.node.port, "retry.longest_seconds": 1, "retry.attempts": 1000}
        values |= {"heartbeat_seconds": 0.5, "database_url": self.cluster and self.cluster.new_database()}
        self.config = write_config(folder, [self.pacs.destination(timeout_seconds=_TIMEOUT_SECONDS)], **values)
        self.settings = load_settings(self.config)
        self.database = stack.enter_context(closing(Database(self.settings.data_dir, self.settings.database_url)))
        self.acknowledged, self.tally, self.processes = {}, Counter(), {}
        stack.callback(lambda: [process.kill() for process in self.processes.values()])
        for name in ("node", "worker-1", "worker-2") if postgresql else ("node",):
            self.start(name)

    def start(self, name):
        self.processes[name] = Served(self.config, WITH_STAND_IN if name == "node" else WORKER_WITH_STAND_IN, name)

    def unfinished(self):
        """The state of each case, and who analyses it."""
        query = select(Case.state, Run.worker).outerjoin(Run, (Run.case_id == Case.id) & Run.ending.is_(None))
        with suppress(DatabaseFault), self.database.read() as session:
            return session.execute(query.where(Case.state.not_in(AT_REST))).all()
        return [(None, None)] * _STUDIES_UNDER_WAY

    def feed(self, rng):
        """As a scanner does: an image is sent until it is acknowledged, and never again."""
        while not (self.over.wait(0.1) and self.acknowledged):
            if len(self.unfinished()) >= _STUDIES_UNDER_WAY:
                continue
            uid = f"{STUDY_UID}.{len(self.acknowledged)}"
            images = series(rng.choice([Script.NORMAL, Script.DISEASED]), rng.randint(32, 60), StudyInstanceUID=uid)
            waiting, self.acknowledged[uid] = write(images, self.folder / "scanner" / uid), []
            while waiting:
                files = [(path, CTImageStorage) for path in waiting]
                try:
                    for index, _ in Sender("SCANNER").send(self.node, files):
                        self.acknowledged[uid].append(files[index][0])
                        waiting.remove(files[index][0])
                        self.receiving.set()
                except PassingFault:
                    sleep(0.1)
                self.receiving.clear()

    def aim(self, moment):
        """The process that is at that moment of its work, if one is."""
        if moment == "analysing":
            busy = [worker for state, worker in self.unfinished() if state is State.ANALYSING]
            at_work = [name for name, process in self.processes.items() if process.worker_name in busy]
            return self.rng.choice(at_work) if at_work else None
        return "node" if (self.receiving if moment == "receiving" else self.pacs.storing).is_set() else None

    def kill_one(self, moment):
        deadline, name = monotonic() + (self.rng.uniform(0, 6) if moment == "any" else _AIM_SECONDS), None
        self.pacs.storing.clear()
        while monotonic() < deadline and (moment == "any" or not (name := self.aim(moment))):
            sleep(0.02)
        sleep(self.rng.uniform(0, 1 if moment == "analysing" else 0.1))
        self.tally[f"kills aimed at {moment}" if name else "kills at any moment"] += 1
        name = name or self.rng.choice(list(self.processes))
        self.tally["of which of a worker"] += name != "node"
        assert self.processes[name].process.poll() is None, self.processes[name].log
        self.processes[name].kill()
        self.start(name)

    def restart_database(self):
        for process in self.processes.values():
            process.wait_for(lambda process=process: process.worker_name)
        self.cluster.crash()
        sleep(self.rng.uniform(0, 3))
        self.cluster.start()
        self.tally["database crashes"] += 1

    def faults(self):
        data_dir, in_pacs, expected = self.settings.data_dir, {}, set()
        for dataset in self.pacs.stored:
            in_pacs.setdefault(dataset.SOPInstanceUID, []).append(dataset)
        with self.database.read() as session:
            audit.verify(session)
            cases = {case.study_instance_uid: case for case in session.scalars(select(Case))}
            for uid, sent in self.acknowledged.items():
                case = cases[uid]
                kept = [dcmread(data_dir / path) for path in image_paths(session, case)]
                if lost := sum(dcmread(path) not in kept for path in sent):
                    yield f"case {case.id} lost {lost} acknowledged images"
                if case.state is not State.DONE or case.last_run.content["source"]["slices"] != len(sent):
                    yield f"case {case.id} is {case.state} ({case.code}), without a report on all its images"
                if len({(run.input_key, run.code) for run in case.runs}) < len(case.runs):
                    yield f"case {case.id} has two runs on the same images"
                for each in (each for run in case.runs for each in run.objects):
                    expected.add(each.sop_instance_uid)
                    made, copies = dcmread(data_dir / each.path), in_pacs.get(each.sop_instance_uid, [])
                    if not copies or any(list(copy) != list(made) for copy in copies):
                        yield f"case {case.id}: the PACS lacks an object, or got another under its UID"
                self.tally.update({"studies": 1, "acknowledged images": len(sent), "runs": len(case.runs)})
        self.tally["result objects"] = len(expected)
        self.tally["stored again under the same UID"] = len(self.pacs.stored) - len(in_pacs)
        if strays := set(in_pacs) - expected:
            yield f"the PACS has {len(strays)} objects that belong to no run"


def drill(folder, seed, kills, postgresql):
    """Returns what happened, and what went wrong."""
    with ExitStack() as stack:
        site = Drill(stack, folder, seed, postgresql)
        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(site.feed, Random(f"{seed} scanner")), pool.submit(site.pacs.misbehave)]
            try:
                for number in range(kills):
                    site.kill_one(_MOMENTS[number] if number < len(_MOMENTS) else site.rng.choice(_MOMENTS))
                    if postgresql and number % 10 == 1:
                        site.restart_database()
            finally:
                site.over.set()
                site.pacs.calm.set()
        for job in jobs:
            job.result()
        wait_for(lambda: not site.unfinished())
        faults = list(site.faults())
        return site.tally + Counter({f"PACS: {mood}": count for mood, count in site.pacs.moods.items()}), faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--postgresql", action="store_true", help="with two workers, and database crashes")
    silence_dicom_libraries()
    with TemporaryDirectory() as scratch:
        tally, found = drill(Path(scratch), **vars(parser.parse_args()))
    print(*(f"{count:6}  {what}" for what, count in tally.items()), *found or ["Nothing was lost."], sep="\n")
    raise SystemExit(bool(found))
