"""Debian's Orthanc. It listens on every interface, so it only ever runs in a network namespace with loopback alone."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest

from tests.support.serving import REPOSITORY
from tests.support.tools import require, unavailable
from tests.support.waiting import wait_for

HTTP_PORT = 8042
_OWN_NETWORK = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-")


def run_in_own_network(module, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "/usr/sbin", prepend=os.pathsep)  # where Debian puts Orthanc
        require("Orthanc", "unshare", "ip")
        if subprocess.run([*_OWN_NETWORK, "true"]).returncode:
            unavailable("this user cannot make a network namespace")
        subprocess.run([*_OWN_NETWORK, sys.executable, "-m", module, *arguments], cwd=REPOSITORY, check=True)


@contextmanager
def running_orthanc(folder, **more_settings):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "start this through run_in_own_network"
    settings = {
        "StorageDirectory": str(folder / "orthanc"),
        "IndexDirectory": str(folder / "orthanc"),
        "SyncStorageArea": False,
        "HttpPort": HTTP_PORT,
        "AuthenticationEnabled": False,
        "RemoteAccessAllowed": False,
    }
    (folder / "orthanc.json").write_text(json.dumps(settings | more_settings))
    command = ["Orthanc", f"--logfile={folder / 'orthanc.log'}", folder / "orthanc.json"]
    with subprocess.Popen(command, env=os.environ | {"TCP_NODELAY": "1"}) as process:
        try:
            wait_for(lambda: process.poll() is not None or _is_up())
            assert process.poll() is None, (folder / "orthanc.log").read_text()
            yield
        finally:
            process.kill()


def request(method, path, body=None, headers=None):
    connection = HTTPConnection("127.0.0.1", HTTP_PORT)
    connection.request(method, path, body, headers or {})
    return connection.getresponse()


def fetch(path):
    return request("GET", path).read()


def get(path):
    return json.loads(fetch(path))


def _is_up():
    try:
        return request("GET", "/system").status in (200, 401)
    except ConnectionError:
        return None
