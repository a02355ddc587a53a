from tests.drills.load import drill


def test_several_senders_at_once_and_studies_in_a_row_all_finish(tmp_path):
    assert drill(tmp_path, 0, senders=4, studies=2)[1] == []
