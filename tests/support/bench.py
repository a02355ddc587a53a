"""The node's parts wired together by hand, so that a test decides when each step happens."""

from datetime import timedelta

from sqlalchemy import select

from dicomnode.database.cases import queue_resend, queue_run
from dicomnode.database.engine import Database
from dicomnode.database.tables import Case, Delivery, Instance
from dicomnode.database.views import describe_case
from dicomnode.network.sender import Sender
from dicomnode.service import analysis_process
from dicomnode.service.inbox import Inbox
from dicomnode.service.outbox import Outbox
from dicomnode.service.runs import Runs
from tests.support.studies import encoded, series


class InThisProcess:
    def __init__(self, analyzer):
        self.analyzer, self.meanwhile = analyzer, lambda: None

    def run(self, job):
        answer = analysis_process.carry_out(job, self.analyzer)
        self.meanwhile()
        if isinstance(answer, Exception):
            raise answer
        return answer


class Bench:
    def __init__(self, settings, analyzer):
        self.settings, self.database, self.process = (
            settings,
            Database(settings.data_dir, settings.database_url),
            InThisProcess(analyzer),
        )
        self.inbox = Inbox(settings, self.database)
        self.runs = Runs(settings, self.database, self.process, "node")
        self.outbox = Outbox(settings, self.database, Sender("CCTA_NODE"))

    def receive(self, datasets):
        for dataset in datasets:
            self.inbox.receive(encoded(dataset), "SCANNER@127.0.0.1")

    def pass_time(self, seconds):
        """Move what the tables remember into the past."""
        with self.database.write() as session:
            for table, names in (
                (Case, ("due_at", "last_image_at")),
                (Delivery, ("due_at",)),
                (Instance, ("received_at",)),
            ):
                for row in session.scalars(select(table)).all():
                    for name in names:
                        if moment := getattr(row, name):
                            setattr(row, name, moment - timedelta(seconds=seconds))

    def work(self):
        """Do what is due, once."""
        self.inbox.queue_quiet_cases()
        for work in (self.runs, self.outbox):
            for task in work.due():
                work.perform(task.row_id, task.attempt)
        return self.case

    def take(self, datasets):
        self.receive(datasets)
        self.pass_time(self.settings.quiet_seconds)
        return self.work()

    def reprocess(self):
        with self.database.write() as session:
            queue_run(session, session.scalars(select(Case)).one(), "user:test")

    def resend(self, *names):
        with self.database.write() as session:
            queue_resend(session, session.scalars(select(Case)).one(), "user:test", names)

    @property
    def case(self):
        with self.database.read() as session:
            return describe_case(session, session.scalars(select(Case)).one())


def too_thick():
    """A CCTA that is quickly refused, with one page."""
    return series(thickness_mm=3)
