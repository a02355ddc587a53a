import re

import pytest

from ai_core.errors import ProductError
from dicomnode.settings import Settings, load_settings
from tests.support.serving import REPOSITORY

EXAMPLE = (REPOSITORY / "deploy" / "ccta-node.toml").read_text()
PEER = 'name = "pacs"\nae_title = "PACS"\nhost = "127.0.0.1"\nport = 104\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "node.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "node.toml")

    return load


def test_the_example_loads_also_as_notepad_saves_it(load):
    settings = load(EXAMPLE)
    assert (settings.listen.port, settings.destination("pacs").port) == (11112, 4242)
    assert load(EXAMPLE.replace("\n", "\r\n"), "utf-8-sig") == settings


def test_a_data_folder_is_enough_and_is_taken_from_the_files_folder(load, tmp_path):
    settings = load('data_dir = "data"')
    assert (settings.data_dir, settings.listen.host) == (tmp_path / "data", "127.0.0.1")


def test_the_environment_overrides_single_keys_of_a_file_but_not_settings_made_in_code(load, monkeypatch):
    monkeypatch.setenv("CCTA_NODE_LISTEN__PORT", "104")
    listen = load(EXAMPLE.replace('"CCTA_NODE"', '"HEART"')).listen
    assert (listen.port, listen.ae_title) == (104, "HEART")
    assert Settings(data_dir="data").listen.port == 11112


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("quiet_second = 3", "quiet_second is not a known key"),
        ("quiet_seconds = -1", "quiet_seconds = -1"),
        ("quiet_seconds = true", "quiet_seconds = True: give a number"),
        ("quiet_seconds = nan", "quiet_seconds = nan"),
        ('device = "gpu"', "'auto', 'cpu' or 'cuda'"),
        ('[listen]\nhost = "0.0.0.0"', "at least one [[sources]] entry"),
        ('[listen]\nhost = "127.0.0.1:104"', "without a port"),
        ('[listen]\nae_title = "SEVENTEEN_LETTERS"', "1 to 16 ASCII characters"),
        ('[[sources]]\nae_title = "PACS"', "sources[1].host is missing"),
        ('[[sources]]\nae_title = "PACS"\nhost = "192.0.2.300"', "sources[1].host = '192.0.2.300'"),
        (f"[destinations]\n{PEER}", "each headed [[destinations]]"),
        (f"[[destinations]]\n{PEER}" * 2, "more than one destination is named 'pacs'"),
        ("[listen", "line 2"),
    ],
)
def test_errors_name_the_file_and_the_cause(load, text, cause):
    with pytest.raises(ProductError, match=f"node.toml: .*{re.escape(cause)}"):
        load(f'data_dir = "data"\n{text}\n')


def test_an_unreadable_file_is_explained(load, tmp_path):
    with pytest.raises(ProductError, match="must be saved as UTF-8"):
        load(EXAMPLE, "utf-16")
    with pytest.raises(ProductError, match="No such file"):
        load_settings(tmp_path / "absent.toml")
    with pytest.raises(ProductError, match=r"no --config FILE.*data_dir is missing"):
        load_settings(None)
