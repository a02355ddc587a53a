import json

import pytest

from dicomnode.settings import load_settings
from tests.support.bench import Bench
from tests.support.postgresql import any_database, postgresql  # noqa: F401
from tests.support.serving import write_config


@pytest.fixture
def open_node(tmp_path, analyzer, cli, request):
    """The node's parts, with `ask` for a command on its data, and `ask_json` for what that prints."""

    def make(*destinations, **values):
        config = write_config(tmp_path, destinations, quiet_seconds=3000, **values)
        bench = Bench(load_settings(config), analyzer)
        request.addfinalizer(bench.database.close)
        bench.ask = lambda *arguments: cli(*arguments, "--config", config)
        bench.ask_json = lambda *arguments: json.loads(bench.ask(*arguments, "--json").out)
        return bench

    return make


@pytest.fixture
def pacs(start_pacs):
    return start_pacs()
