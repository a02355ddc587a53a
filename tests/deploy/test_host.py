"""The systemd units and the example settings."""

import re
import subprocess

import pytest

from dicomnode.settings import load_settings
from tests.deploy.files import DEPLOY, longest_stop_s
from tests.support.serving import COMMAND
from tests.support.tools import require

UNITS = {"ccta-node.service": "serve", "ccta-node-worker.service": "worker"}
EXAMPLE = DEPLOY / "ccta-node.toml"


def options(unit):
    return dict(re.findall(r"^(\w+)=(.*)", (DEPLOY / unit).read_text(), re.MULTILINE))


def analyze(*arguments):
    require("systemd-analyze")
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("unit", UNITS)
def test_systemd_accepts_the_unit_and_rates_it_as_confined(unit, tmp_path):
    (copy := tmp_path / unit).write_text((DEPLOY / unit).read_text().replace("/opt/ccta-node/bin/ccta-node", COMMAND))
    verified = analyze("verify", copy)
    assert verified.returncode == 0 and unit not in verified.stderr, verified.stderr
    rated = analyze("security", "--offline=true", "--threshold=25", copy)
    assert rated.returncode == 0, rated.stdout + rated.stderr


@pytest.mark.parametrize(("unit", "command"), UNITS.items())
def test_the_unit_fits_the_command_and_the_example_settings(unit, command, cli):
    given, settings = options(unit), load_settings(EXAMPLE)
    _, *arguments = given["ExecStart"].split()
    assert arguments[0] == command and cli(*arguments, "--help").status == 0
    assert given["ReadWritePaths"] == given["RequiresMountsFor"] == str(settings.data_dir)
    assert int(given["TimeoutStopSec"]) > longest_stop_s(settings)


def test_a_worker_is_confined_as_the_node_is():
    node, worker = map(options, UNITS)
    assert {name for name, _ in node.items() ^ worker.items()} == {"Description", "ExecStart"}


def test_the_example_stays_on_loopback_and_deletes_old_images():
    settings = load_settings(EXAMPLE)
    assert settings.listen.is_loopback and settings.keep_images_days == 30


def test_what_the_example_has_commented_out_is_valid_too(tmp_path):
    (config := tmp_path / "node.toml").write_text(re.sub(r"^# (?=\[|\w+ = )", "", EXAMPLE.read_text(), flags=re.M))
    settings = load_settings(config)
    assert settings.shadow and settings.listen.tls and settings.destinations[0].tls and settings.monitoring.port
