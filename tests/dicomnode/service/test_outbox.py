import pytest
from pydicom.uid import SecondaryCaptureImageStorage

from ai_core.errors import ProductError
from dicomnode.network.sender import Sender
from dicomnode.service.outbox import Outbox
from tests.support.peers import ABORT
from tests.support.stand_in import Script
from tests.support.studies import scout, series

BUSY = 0xA700


def study():
    return series(Script.NOTHING_FOUND)  # the fewest pages


def deliveries(case):
    return [(each["destination"], each["state"], each["code"]) for each in case["runs"][-1]["deliveries"]]


def result_uids(case):
    return [each["sop_instance_uid"] for each in case["runs"][-1]["objects"]]


def test_a_retry_sends_only_what_is_missing(make_bench, start_pacs):
    pacs = start_pacs([0, BUSY, 0xB000, ABORT])
    bench = make_bench(pacs.destination())
    assert deliveries(bench.take(study())) == [("pacs", "pending", "peer_busy")]
    assert deliveries(bench.take([])) == [("pacs", "pending", "peer_silent")]
    case = bench.take([])
    assert (case["state"], deliveries(case), pacs.uids) == ("done", [("pacs", "sent", None)], result_uids(case))


def test_waits_double_up_to_a_limit_and_then_the_case_fails_visibly(make_bench, start_pacs):
    pacs = start_pacs([BUSY] * 4)
    bench = make_bench(pacs.destination())
    bench.take(study())
    for wait_s in (1000, 2000, 3000):
        bench.pass_time(wait_s - 500)
        assert bench.outbox.due() == []
        bench.pass_time(500)
        assert len(bench.outbox.due()) == 1
        bench.work()
    assert (bench.case["state"], bench.case["code"], bench.outbox.due()) == ("failed", "peer_busy", [])

    bench.resend("pacs")
    case = bench.work()
    assert (case["state"], case["code"], pacs.uids) == ("done", None, result_uids(case))


def test_a_refused_class_fails_one_destination_at_once_and_spares_the_other(make_bench, start_pacs):
    choosy, willing = start_pacs(refused_classes=[SecondaryCaptureImageStorage]), start_pacs()
    case = make_bench(choosy.destination("choosy"), willing.destination("willing")).take(study())
    assert deliveries(case) == [("choosy", "failed", "class_refused"), ("willing", "sent", None)]
    assert (case["state"], case["reason"]) == ("failed", "choosy does not accept Secondary Capture Image Storage.")
    assert ([each.Modality for each in choosy.stored], willing.uids) == (["SR", "SR"], result_uids(case))


def test_a_destination_that_left_the_settings_fails_its_deliveries(make_bench, start_pacs):
    bench = make_bench(start_pacs([BUSY]).destination())
    bench.take(study())
    bench.outbox = Outbox(bench.settings.model_copy(update={"destinations": ()}), bench.database, Sender("CCTA_NODE"))
    assert deliveries(bench.take([])) == [("pacs", "failed", "unknown_destination")]


def test_resend_replaces_a_waiting_delivery(make_bench, start_pacs):
    pacs = start_pacs([BUSY])
    bench = make_bench(pacs.destination())
    bench.take(study())
    bench.resend("pacs")
    case = bench.take([])
    assert [state for _, state, _ in deliveries(case)] == ["cancelled", "sent"]
    assert pacs.uids == result_uids(case)


def test_a_skipped_case_has_nothing_to_resend(bench):
    bench.take(scout())
    with pytest.raises(ProductError, match="no results"):
        bench.resend("pacs")
    assert bench.case["state"] == "skipped"
