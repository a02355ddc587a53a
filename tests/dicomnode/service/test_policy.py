"""Shadow mode, the order of the queue, and whose settings count."""

from sqlalchemy import select

from dicomnode.database.cases import queue_run
from dicomnode.database.policy import Policy
from dicomnode.database.tables import Case, Run
from tests.support.bench import too_thick
from tests.support.stand_in import Script
from tests.support.studies import series


def test_in_shadow_mode_nothing_is_sent_and_a_later_result_replaces_nothing(make_bench, pacs):
    case = make_bench(pacs.destination(), shadow=True).take(series(Script.DISEASED))
    assert (case["state"], case["code"], bool(case["cad_rads"]), pacs.stored) == ("done", "shadow", True, [])
    live = make_bench(pacs.destination())
    live.reprocess()
    assert live.work()["code"] is None
    assert "PredecessorDocumentsSequence" not in pacs.stored[0]


def test_in_shadow_mode_earlier_deliveries_wait(make_bench, pacs):
    pacs.answers = [0xA700]
    make_bench(pacs.destination()).take(too_thick())
    shadowed = make_bench(pacs.destination(), shadow=True)
    shadowed.pass_time(9000)
    shadowed.outbox.perform(1, 2)  # as when its workflow is resumed
    assert (shadowed.work()["state"], pacs.stored) == ("sending", [])


def test_a_worker_without_destinations_follows_the_nodes(make_bench, pacs):
    node, worker = make_bench(pacs.destination()), make_bench()
    with node.database.write() as session:
        Policy.of(node.settings).publish(session)
    node.runs = worker.runs
    node.take(too_thick())
    assert len(pacs.stored) == 1


def test_a_new_study_overtakes_cases_to_reprocess(bench):
    for number in range(6):
        bench.receive(series(slices=2, StudyInstanceUID=f"1.2.{number}"))
    with bench.database.write() as session:
        for case in session.scalars(select(Case).order_by(Case.id)).all():
            queue_run(session, case, "user:test" if case.id < 6 else None)
    with bench.database.read() as session:
        assert [session.get(Run, task.row_id).case_id for task in bench.runs.due()] == [6, 1]
