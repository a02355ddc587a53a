from copy import deepcopy

import pytest
from sqlalchemy import delete

from ai_core.errors import ProductError
from dicomnode.database import audit
from dicomnode.database.tables import Instance
from dicomnode.service import runs
from dicomnode.settings import Results
from reporting import read_report
from tests.support.stand_in import Script
from tests.support.studies import calcium_scan, changed, scout, screenshot, series


def endings(case):
    return [run["ending"] for run in case["runs"]]


def verdicts(case):
    return {each["number"]: each["code"] for each in case["series"]}


def reports(pacs):
    return [each for each in pacs.stored if "measurements" in each.SeriesDescription]


def test_a_study_is_reported_once_it_has_fallen_quiet(bench, pacs):
    bench.receive([*scout(), *series(Script.DISEASED)])
    assert bench.work()["state"] == "receiving"
    case = bench.take([])
    assert (case["state"], case["cad_rads"], verdicts(case)) == ("done", "4A", {1: "used", 90: "localizer"})
    assert pacs.uids == [each["sop_instance_uid"] for each in case["runs"][0]["objects"]]
    assert case["runs"][0]["device"] == "cpu"
    with bench.database.read() as session:
        assert audit.verify(session).entries == len(case["timeline"])


def test_a_resend_or_an_unrelated_late_series_starts_no_run(bench, pacs, analyzer):
    images = series()
    sent = len(bench.take(images)["runs"][0]["objects"])
    bench.take(images)
    bench.take(changed(deepcopy(images), InstitutionName="added by a router"))
    bench.take([*series(thickness_mm=3, SeriesNumber=2), *series(SeriesNumber=3, SeriesDescription="Lung")])
    case = bench.take([*series(SeriesNumber=4), *screenshot()])
    assert (case["state"], endings(case), len(analyzer.calls), len(pacs.stored)) == ("done", ["reported"], 1, sent)
    assert verdicts(case) == {1: "used", 2: "too_thick", 3: "not_chosen", 4: "not_chosen", 91: "not_ct"}


def test_the_key_of_a_run_outlives_its_images(bench, analyzer):
    images = series()
    bench.take(images)
    with bench.database.write() as session:
        session.execute(delete(Instance))
    case = bench.take(images)
    assert (case["state"], endings(case), len(analyzer.calls)) == ("done", ["reported"], 1)


def test_late_images_start_a_run_that_replaces_the_first(bench, pacs):
    images = series(slices=44)
    bench.take(images[:40])
    case = bench.take(images[40:])
    assert endings(case) == ["reported", "reported"]
    first, second = reports(pacs)
    assert "run 2" in second.SeriesDescription
    replaced = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert replaced.ReferencedSOPInstanceUID == first.SOPInstanceUID
    assert len(set(pacs.uids)) == len(pacs.uids)


def test_after_n_a_late_phase_starts_a_run_only_if_it_is_more_readable(bench):
    bench.take(series(Script.BLURRED))
    assert endings(bench.take(series(Script.NOTHING_FOUND, SeriesDescription="40%"))) == ["reported"]
    case = bench.take(series(Script.NORMAL, SeriesDescription="45%"))
    assert (endings(case), case["cad_rads"]) == (["reported", "reported"], "0")


def test_reprocess_always_makes_a_run(bench, pacs):
    bench.take(series())
    bench.reprocess()
    with pytest.raises(ProductError, match="is queued"):
        bench.reprocess()
    case = bench.work()
    assert [(run["number"], run["requested_by"]) for run in case["runs"]] == [(1, None), (2, "user:test")]
    assert len({report.SOPInstanceUID for report in reports(pacs)}) == 2


def test_a_scan_that_stops_short_waits_longer_before_n_goes_out(bench, pacs):
    case = bench.take(series(Script.CUT_SHORT))
    assert (case["state"], case["code"], pacs.stored) == ("receiving", "incomplete", [])
    bench.pass_time(bench.settings.incomplete_seconds)
    case = bench.work()
    assert (case["state"], case["cad_rads"], endings(case)) == ("done", "N", ["reported"])


def test_a_gap_that_is_filled_in_time_gives_one_ordinary_run(bench, pacs):
    images = series(slices=50)
    assert bench.take(images[:5] + images[6:])["code"] == "incomplete"
    case = bench.take(images)
    assert (case["cad_rads"], [run["number"] for run in case["runs"]], len(reports(pacs))) == ("0", [1], 1)


def test_reprocess_ends_the_wait_for_a_gap(bench):
    images = series(slices=50)
    bench.take(images[:5] + images[6:])
    bench.reprocess()
    assert bench.work()["cad_rads"] == "N"


def test_an_image_that_arrives_during_the_analysis_voids_it(bench, pacs):
    images = series(slices=41)
    bench.process.meanwhile = lambda: bench.receive(images[40:])
    assert (bench.take(images[:40])["state"], pacs.stored) == ("receiving", [])
    case = bench.take([])
    assert (endings(case), case["findings"]["source"]["slices"]) == (["reported"], 41)


def test_a_step_that_runs_twice_changes_nothing(bench, analyzer):
    bench.receive(series())
    bench.reprocess()
    (task,) = bench.runs.due()
    bench.runs.perform(task.row_id, task.attempt)
    once = bench.case
    bench.runs.perform(task.row_id, task.attempt)
    bench.runs.abandon(task.row_id, task.attempt)
    assert (bench.case, len(analyzer.calls)) == (once, 1)


def test_other_patient_data_holds_the_case_until_it_is_reprocessed(make_bench, start_pacs):
    pacs = start_pacs([0xA700])
    bench, images = make_bench(pacs.destination()), series()
    assert bench.take(images)["state"] == "sending"
    case = bench.take([*changed(images, PatientID="CORRECTED"), *changed(scout(), PatientID="CORRECTED")])
    assert (case["state"], case["code"], case["patient_id"], pacs.stored) == (
        "held",
        "patient_changed",
        "CORRECTED",
        [],
    )
    assert len(list(bench.settings.data_dir.rglob("images/*.dcm"))) == 2 * len(images) + 1
    with pytest.raises(ProductError, match="is held"):
        bench.resend("pacs")
    bench.reprocess()
    assert bench.work()["state"] == "done"
    assert {each.PatientID for each in pacs.stored} == {"CORRECTED"}


def test_a_refused_ccta_sends_one_page_and_no_second(bench, pacs):
    bench.take(series(Script.NO_CONTRAST, slices=100))
    case = bench.take(scout())
    assert (case["state"], case["code"], case["cad_rads"]) == ("refused", "no_contrast", None)
    assert ["not analysed" in each.SeriesDescription for each in pacs.stored] == [True]


def test_other_studies_are_skipped_and_use_up_no_run_number(bench, pacs):
    case = bench.take([*scout(), *series(thickness_mm=3, SeriesDescription="CaSc", SeriesNumber=2)])
    assert (case["state"], case["code"], case["runs"], pacs.stored) == ("skipped", "calcium_scan", [], [])
    assert [run["number"] for run in bench.take(series())["runs"]] == [1]


def test_a_resend_repairs_a_damaged_image(bench):
    images = series()
    damaged = changed([deepcopy(images[3])], PixelData=b"\0\0")
    assert bench.take(images[:3] + damaged + images[4:])["code"] == "unreadable_pixels"
    case = bench.take(images)
    assert (case["state"], endings(case)) == ("done", ["refused", "reported"])


def test_a_bug_parks_the_case_and_sends_one_page(bench, pacs, analyzer):
    case = bench.take(series(Script.BUG))
    assert (case["state"], case["code"], case["cad_rads"]) == ("failed", "internal_error", None)
    assert (len(pacs.stored), len(analyzer.calls)) == (1, 1)


def test_a_passing_fault_is_retried_and_then_explained(bench, pacs, analyzer):
    assert bench.take(series(Script.PASSING_FAULT))["state"] == "queued"
    assert (bench.work()["state"], len(analyzer.calls)) == ("queued", 1)
    states = [bench.take([])["state"] for _ in range(runs.MAX_FAILURES)]
    assert states == ["queued"] * (runs.MAX_FAILURES - 1) + ["failed"]
    assert (bench.case["code"], len(pacs.stored), len(analyzer.calls)) == ("out_of_memory", 1, runs.MAX_FAILURES)


def test_a_run_that_never_finishes_ends_as_failed(bench):
    bench.receive(series())
    bench.reprocess()
    for _ in range(runs.MAX_FAILURES + 1):
        (task,) = bench.runs.due()
        bench.runs.abandon(task.row_id, task.attempt)
        bench.pass_time(3000)
    assert (bench.case["state"], bench.case["code"], bench.runs.due()) == ("failed", "interrupted", [])


def test_without_destinations_the_results_stay_on_disk(make_bench):
    bench = make_bench()
    case = bench.take(series())
    assert case["state"] == "done"
    assert {(bench.settings.data_dir / each["path"]).is_file() for each in case["runs"][0]["objects"]} == {True}


def test_a_late_calcium_scan_updates_the_result_once(bench, pacs, analyzer):
    ccta, calcium = series(), calcium_scan()
    bench.take(ccta)
    assert endings(bench.take(calcium_scan(KVP=100, SeriesNumber=3))) == ["reported"]
    case = bench.take(calcium)
    assert (endings(case), case["cad_rads_text"]) == (["reported", "reported"], "CAD-RADS 1/P2")
    assert verdicts(case) == {1: "used", 2: "used_for_calcium", 3: "not_scored"}
    assert [read_report(each)["agatston"] for each in reports(pacs)] == [None, 150]
    case = bench.take([*ccta, *calcium, *calcium_scan(SeriesNumber=4)])
    assert (len(case["runs"]), len(analyzer.calls)) == (2, 2)


def test_a_late_calcium_scan_that_cannot_be_scored_sends_nothing(bench, pacs):
    sent = len(bench.take(series())["runs"][0]["objects"])
    case = bench.take(calcium_scan(Script.NORMAL))
    assert (case["state"], endings(case), verdicts(case)[2], len(pacs.stored)) == (
        "done",
        ["reported"],
        "not_scored",
        sent,
    )


def test_the_settings_choose_the_objects(bench, pacs):
    chosen = bench.settings.model_copy(update={"results": Results(text_report=False, pdf=True)})
    bench.runs = runs.Runs(chosen, bench.database, bench.process, "node")
    bench.take(series())
    assert {each.SeriesNumber for each in pacs.stored} == {9001, 9003, 9004}
