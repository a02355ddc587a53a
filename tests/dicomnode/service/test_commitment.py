import pytest
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian

from dicomnode.network import commitment
from dicomnode.network.listener import Listener
from dicomnode.settings import Listen, Source
from tests.support.bench import too_thick
from tests.support.peers import associate, commitment_report
from tests.support.studies import series


@pytest.fixture
def bench(make_bench, pacs, monkeypatch):
    monkeypatch.setattr(commitment, "_LINGER_SECONDS", 0)
    return make_bench(pacs.destination(storage_commitment=True, commitment_seconds=5000))


@pytest.fixture
def port(bench, request):
    """Of a listener to which the PACS may not send images."""
    sources = [Source(ae_title="SCANNER", host="127.0.0.1")]
    listener = Listener(Listen(port=0), sources, None, bench.settings.destinations, bench.outbox.take_report)
    request.addfinalizer(listener.close)
    return listener.port


def one_page(bench):
    return bench.take(too_thick())


def delivery(case):
    (only,) = case["runs"][0]["deliveries"]
    return only["state"], only["code"], only["committed"]


def test_a_report_on_the_same_association_ends_the_delivery(bench, pacs, monkeypatch):
    monkeypatch.setattr(commitment, "_LINGER_SECONDS", 240)
    pacs.report_at_once = commitment_report
    assert delivery(one_page(bench)) == ("sent", None, True)


def test_what_the_pacs_lost_is_sent_again_and_only_that(bench, pacs, port):
    case = bench.take(series())
    assert (case["state"], delivery(case)) == ("sending", ("pending", "awaiting_commitment", False))
    sent = pacs.uids
    assert pacs.report_commitment(port, commitment_report(pacs.commitments[0], failing=2)) == 0
    assert delivery(bench.case) == ("pending", "not_committed", False)
    bench.pass_time(1000)
    bench.work()
    assert pacs.uids == sent + sent[:2]
    pacs.report_commitment(port, commitment_report(pacs.commitments[1]))
    assert (bench.case["state"], delivery(bench.case)) == ("done", ("sent", None, True))


def test_a_late_report_on_an_earlier_request_counts(bench, pacs, port):
    one_page(bench)
    for _ in range(2):
        bench.pass_time(5000)
        bench.work()
    first, second = pacs.commitments
    assert first.TransactionUID != second.TransactionUID and second.TransactionUID.is_valid
    pacs.report_commitment(port, commitment_report(first))
    assert delivery(bench.case) == ("sent", None, True)


def test_without_any_report_the_case_fails_visibly(bench, pacs, port):
    one_page(bench)
    stray = commitment_report(pacs.commitments[0])
    stray.TransactionUID = "1.2.3.1"
    assert pacs.report_commitment(port, stray) == 0
    for _ in range(7):
        bench.pass_time(5000)
        case = bench.work()
    assert (case["state"], case["code"], len(pacs.stored)) == ("failed", "not_committed", 1)


def test_a_pacs_without_the_service_is_named(make_bench, start_pacs):
    pacs = start_pacs(refused_classes=[commitment.COMMITMENT])
    case = one_page(make_bench(pacs.destination(storage_commitment=True)))
    assert (case["state"], case["reason"]) == (
        "failed",
        "pacs does not accept Storage Commitment Push Model SOP Class.",
    )


def test_a_destination_that_may_report_may_not_send_images(port):
    assert not associate(port, [(CTImageStorage, ExplicitVRLittleEndian)], calling="PACS").accepted_contexts
