"""The Dockerfile, as far as it can be tried without building it."""

import json
import subprocess
import sys
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tests.deploy.files import instructions
from tests.support.serving import REPOSITORY


def test_the_build_gets_what_the_package_is_made_from_and_nothing_else():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    first, *rules = (line for line in (REPOSITORY / ".dockerignore").read_text().splitlines() if line[0] != "#")
    assert first == "*"
    assert {rule[1:] for rule in rules if rule[0] == "!"} == {
        *packages,
        *project["project"]["license-files"],
        project["project"]["readme"],
        "pyproject.toml",
    }


def test_the_image_runs_a_command_that_exists_and_not_as_root(cli):
    (user,), (entry_point,), (command,) = map(instructions, ("USER", "ENTRYPOINT", "CMD"))
    assert all(map(int, user.split(":"))) and json.loads(entry_point) == ["ccta-node"]
    assert cli(*json.loads(command), "--help").status == 0


@pytest.mark.parametrize(("answer", "exit_status"), [(200, 0), (503, 1)])
def test_the_health_check_follows_the_endpoint_and_ignores_a_proxy(answer, exit_status):
    class Health(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(answer if self.path == "/health" else 404)  # a proxy is asked for the whole URL
            self.end_headers()

    (check,) = instructions("HEALTHCHECK")
    _, *arguments = json.loads(check.partition(" CMD ")[2])
    with HTTPServer(("127.0.0.1", 0), Health) as server:
        Thread(target=server.handle_request, daemon=True).start()
        port = server.server_port
        environment = {"CCTA_NODE_MONITORING__PORT": str(port), "http_proxy": f"http://127.0.0.1:{port}"}
        assert subprocess.run([sys.executable, *arguments], env=environment).returncode == exit_status
