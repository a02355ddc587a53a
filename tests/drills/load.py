"""Many senders at once, then many studies in a row, while watching the node's memory.

    python -m tests.drills.load --seed 1 --senders 20 --studies 200 [--scan FOLDER]

DCMTK's storescu sends. With --scan, every study is a copy of that CCTA, and the real analyzer reads it. Otherwise
the studies are small, and the analyzer is the tests' quick stand-in.
"""

import argparse
import os
import shutil
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from time import monotonic

import psutil
from pydicom import dcmread
from sqlalchemy import func, select

from dicomnode.database.states import AT_REST, State
from dicomnode.database.tables import Case, Instance, ResultObject
from dicomnode.intake.instances import find_files
from tests.support.peers import Pacs
from tests.support.serving import COMMAND, WITH_STAND_IN, Served, write_config
from tests.support.stand_in import Script
from tests.support.studies import STUDY_UID, changed, series, write
from tests.support.tools import dcmtk

_FLAT = 1.1  # the last quarter of the studies in a row over the second, by their medians


class Site:
    def __init__(self, stack, folder, seed, scan):
        self.rng, self.folder, self.scan = Random(seed), folder, scan and [dcmread(each) for each in find_files(scan)]
        self.pacs = stack.enter_context(closing(Pacs()))
        config = write_config(folder, [self.pacs.destination()], keep_images_days=1e-6 if scan else None)
        self.node = Served(config, (COMMAND, "serve") if scan else WITH_STAND_IN)
        stack.callback(self.node.kill)
        self.port, self.studies, self.images, self.in_pacs = self.node.port, 0, 0, set()

    def send_together(self, count):
        """And wait until the node is done with them."""
        folders = [self.folder / f"sender-{number}" for number in range(count)]
        for folder in folders:
            self.studies += 1
            images = self.scan or series(self.rng.choice([Script.NORMAL, Script.DISEASED]), self.rng.randint(32, 60))
            self.images += len(write(changed(images, StudyInstanceUID=f"{STUDY_UID}.{self.studies}"), folder))
        command = [dcmtk("storescu"), "+sd", "-aec", "CCTA_NODE", "127.0.0.1", str(self.port)]
        senders = [subprocess.Popen([*command, each], env=os.environ | {"TCP_NODELAY": "1"}) for each in folders]
        assert [sender.wait() for sender in senders] == [0] * count
        for folder in folders:
            shutil.rmtree(folder)
        for resting in range(self.studies - count, self.studies):
            self.node.wait_for(lambda resting=resting: self.count(Case, Case.state.in_(AT_REST)) > resting)
        self.in_pacs |= set(self.pacs.uids)
        self.pacs.stored.clear()

    def count(self, table, *conditions):
        with self.node.database.read() as session:
            return session.scalar(select(func.count()).select_from(table).where(*conditions))

    def resources(self):
        node = psutil.Process(self.node.process.pid)
        return {
            "node, MB": node.memory_info().rss / 1e6,
            "analysis process, MB": max(child.memory_info().rss for child in node.children()) / 1e6,
            "threads": node.num_threads(),
            "open files": node.num_fds(),
        }

    def faults(self):
        if unfinished := self.studies - self.count(Case, Case.state == State.DONE):
            yield f"{unfinished} studies are not done"
        if self.count(Instance) != self.images or self.count(ResultObject) != len(self.in_pacs):
            yield "the node lacks images, or the PACS lacks results"


def drill(folder, seed, senders, studies, scan=None):
    """Returns lines that say what happened, and what went wrong."""
    with ExitStack() as stack:
        site, samples = Site(stack, folder, seed, scan), []
        started = monotonic()
        site.send_together(senders)
        lines = [f"{senders} senders at once: {site.images} images, all done in {monotonic() - started:.0f} s"]
        for _ in range(studies):
            site.send_together(1)
            samples.append(site.resources())
        faults = list(site.faults())
    lines.append(f"{studies} studies in a row; the median after each study, by quarter:")
    for name in samples[0] if studies >= 4 else ():
        quarters = [median(each[name] for each in samples[i * studies // 4 : (i + 1) * studies // 4]) for i in range(4)]
        lines.append(f"{name:>22}{''.join(f'{value:7.0f}' for value in quarters)}")
        if quarters[3] > _FLAT * quarters[1] + 2:
            faults.append(f"{name} grew")
    return lines, faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("--seed", 1), ("--senders", 20), ("--studies", 200)):
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("--scan", type=Path)
    with TemporaryDirectory() as scratch:
        said, found = drill(Path(scratch), **vars(parser.parse_args()))
    print(*said, *found or ["All finished, and nothing grew."], sep="\n")
    raise SystemExit(bool(found))
