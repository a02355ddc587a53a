"""The compose files, as Docker Compose resolves them. That needs no Docker engine."""

import json
import os
import re
import subprocess

import pytest
import yaml

from dicomnode.settings import load_settings
from tests.deploy.files import COMPOSE, image_environment, instructions, longest_stop_s
from tests.interop.orthanc import run_in_own_network
from tests.support.tools import require

EVERYTHING = {
    "COMPOSE_FILE": "compose.yaml:orthanc.yaml:workers.yaml",
    "ORTHANC_PASSWORD": "for-orthanc",
    "POSTGRES_PASSWORD": "for-postgres",
}


def config(**variables):
    require("docker-compose")
    command = "docker-compose", "--env-file", "example.env", "config"
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, cwd=COMPOSE, env=environment, capture_output=True, text=True)


def resolved(**variables):
    result = config(**variables)
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)["services"]


def mounts(service):
    """The source of each target. Compose 1 writes a mount as text, and later versions as a table."""
    pairs = (
        each.split(":")[:2] if isinstance(each, str) else (each["source"], each["target"])
        for each in service["volumes"]
    )
    return {target: source for source, target in pairs}


@pytest.fixture(scope="module")
def services():
    return resolved(**EVERYTHING)


@pytest.fixture
def settings_of(services, monkeypatch):
    def load(name):
        environment = image_environment() | services[name]["environment"]
        for variable in filter(lambda each: each.startswith("CCTA_NODE_"), environment):
            monkeypatch.setenv(variable, environment[variable])
        return load_settings(COMPOSE / mounts(services[name])[environment["CCTA_NODE_CONFIG"]])

    return load


def test_the_node_alone_needs_no_password():
    assert list(resolved(COMPOSE_FILE="compose.yaml")) == ["node"]


@pytest.mark.parametrize("missing", ["ORTHANC_PASSWORD", "POSTGRES_PASSWORD"])
def test_there_is_no_default_password(missing):
    result = config(**{name: value for name, value in EVERYTHING.items() if name != missing})
    assert result.returncode and missing in result.stderr


def test_ports_are_published_on_loopback_only_and_none_by_the_database_or_a_worker(services):
    assert {name for name, service in services.items() if "ports" in service} == {"node", "orthanc"}
    assert all("127.0.0.1" in str(port) for service in services.values() for port in service.get("ports", ()))


def test_every_mounted_file_exists(services):
    files = [source for service in services.values() for source in mounts(service).values() if "/" in source]
    assert files and all((COMPOSE / file).is_file() for file in files)


def test_workers_share_the_nodes_volume_and_database(services, settings_of, cli):
    node, worker, database = services["node"], services["worker"], services["postgres"]["environment"]
    assert cli(*worker["command"], "--help").status == 0
    assert settings_of("node") == (settings := settings_of("worker"))
    assert mounts(node)[str(settings.data_dir)] == mounts(worker)[str(settings.data_dir)] == "data"
    assert (
        worker["environment"]
        == node["environment"]
        == {
            "CCTA_NODE_DATABASE_URL": "postgresql://{POSTGRES_USER}@postgres/{POSTGRES_DB}".format(**database),
            "PGPASSWORD": database["POSTGRES_PASSWORD"],
        }
    )


def test_a_container_is_given_time_to_drain(services, settings_of):
    parts = re.findall(r"(\d+)([ms])", services["node"]["stop_grace_period"])
    assert sum(int(number) * {"m": 60, "s": 1}[unit] for number, unit in parts) > longest_stop_s(settings_of("node"))


def test_each_device_builds_its_own_stage_and_only_cuda_asks_for_a_gpu(services):
    stages = [each.partition(" AS ")[2] for each in instructions("FROM")]
    for device, found in {"cpu": services, "cuda": resolved(**EVERYTHING, DEVICE="cuda")}.items():
        for service in (found["node"], found["worker"]):
            assert service["build"]["target"] == device in stages
            assert service["read_only"] and ("nvidia" in str(service.get("deploy"))) == (device == "cuda")


def test_orthanc_and_the_node_know_each_other(services, settings_of):
    node, files = settings_of("node"), mounts(services["orthanc"])
    orthanc = json.loads((COMPOSE / files["/etc/orthanc/orthanc.json"]).read_text())
    (source,), (destination,) = node.sources, node.destinations
    assert orthanc["DicomModalities"] == {"ccta-node": [node.listen.ae_title, "node", node.listen.port]}
    assert {(peer.ae_title, peer.host) for peer in (source, destination)} == {(orthanc["DicomAet"], "orthanc")}
    assert destination.port == orthanc["DicomPort"] and set(orthanc["LuaScripts"]) <= set(files)


def test_orthanc_starts_with_the_containers_settings_and_asks_for_the_password(tmp_path):
    run_in_own_network("tests.deploy.orthanc_login", tmp_path)
