import pytest

from tests.support.peers import Pacs
from tests.support.stand_in import StandIn


@pytest.fixture
def analyzer(tmp_path):
    return StandIn(tmp_path)


@pytest.fixture
def start_pacs():
    started = []

    def start(*args, **kwargs):
        started.append(Pacs(*args, **kwargs))
        return started[-1]

    yield start
    for pacs in started:
        pacs.close()
