import pytest

from dicomnode.settings import Settings
from tests.support.bench import Bench
from tests.support.postgresql import any_database, postgresql  # noqa: F401
from tests.support.serving import WITH_STAND_IN, Served


@pytest.fixture
def serve(request):
    def start(config, command=WITH_STAND_IN, name="node"):
        node = Served(config, command, name)
        request.addfinalizer(node.kill)
        return node

    return start


@pytest.fixture
def make_bench(tmp_path, analyzer):
    benches = []

    def make(*destinations, **more):
        """Every wait is far longer than a test, so only `pass_time` ends one."""
        settings = Settings(
            data_dir=tmp_path / "data",
            destinations=destinations,
            quiet_seconds=3000,
            incomplete_seconds=60000,
            retry={"first_seconds": 1000, "longest_seconds": 3000, "attempts": 4},
            **more,
        )
        benches.append(Bench(settings, analyzer))
        return benches[-1]

    yield make
    for bench in benches:
        bench.database.close()


@pytest.fixture
def pacs(start_pacs):
    return start_pacs()


@pytest.fixture
def bench(make_bench, pacs):
    return make_bench(pacs.destination())
