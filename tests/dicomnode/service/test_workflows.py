from dicomnode.service.work import Task
from dicomnode.service.workflows import Workflows
from tests.support.waiting import wait_for


class Broken:
    def __init__(self):
        self.performed, self.abandoned = [], []

    def due(self):
        return [] if self.abandoned else [Task(7, 1, "lane")]

    def perform(self, row_id, attempt):
        self.performed.append((row_id, attempt))
        raise RuntimeError

    def abandon(self, row_id, attempt):
        self.abandoned.append((row_id, attempt))


def test_a_task_runs_once_however_often_it_is_swept_and_a_bug_does_not_strand_it(tmp_path):
    work = Broken()
    workflows = Workflows(tmp_path, "test", {"broken": work})
    try:
        wait_for(lambda: workflows.sweep() or work.abandoned)
    finally:
        workflows.close(0)
    assert work.performed == work.abandoned == [(7, 1)]
