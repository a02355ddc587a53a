import json

from tests.interop.orthanc import run_in_own_network


def test_a_study_is_fetched_from_orthanc_and_its_results_are_committed_all_over_tls(tmp_path):
    run_in_own_network("tests.interop.hospital_exchange", tmp_path)
    seen = json.loads((tmp_path / "seen.json").read_text())
    run = seen["case"]["runs"][-1]
    assert (seen["case"]["state"], seen["case"]["findings"]["source"]["slices"]) == ("done", 31)
    assert [(each["committed"], each["failures"]) for each in run["deliveries"]] == [(True, 0)]
    assert seen["in_orthanc"] == 31 + sum(len(each["objects"]) for each in seen["case"]["runs"])
