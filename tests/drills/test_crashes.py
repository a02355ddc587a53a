import pytest

from tests.drills.crashes import drill


@pytest.mark.parametrize(("kills", "postgresql"), [(3, False), (2, True)])
def test_kills_lose_nothing(tmp_path, kills, postgresql):
    tally, faults = drill(tmp_path, 0, kills, postgresql)
    assert (faults, tally["database crashes"]) == ([], postgresql)
    assert tally["runs"] >= tally["studies"] > 0
