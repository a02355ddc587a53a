"""A PostgreSQL server of the tests' own, on loopback, from Debian's package or the PATH."""

import atexit
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path
from secrets import token_hex
from tempfile import mkdtemp

import psycopg
import pytest

from tests.support.peers import free_port
from tests.support.tools import unavailable

_AS_USER = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}  # it refuses to run as root


def program(name):
    path = os.pathsep.join([*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]), os.environ["PATH"]])
    return shutil.which(name, path=path) or unavailable(f"PostgreSQL's {name} is not installed")


class Cluster:
    def __init__(self):
        initdb = program("initdb")
        self._folder, self._port, self._password = Path(mkdtemp(prefix="ccta-postgresql-")), free_port(), token_hex(8)
        (self._folder / "password").write_text(self._password)
        if _AS_USER:
            shutil.chown(self._folder, "nobody")
        options = ("-U", "ccta", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
        self._run(initdb, *options, "--pwfile", self._folder / "password")
        self.start()

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k ''"
        self._run(program("pg_ctl"), "start", "-o", options, "-l", self._folder / "log")

    def crash(self):
        """Without a checkpoint, as in a power cut."""
        self._run(program("pg_ctl"), "stop", "-m", "immediate")

    def new_database(self):
        """Its URL."""
        server, name = f"postgresql://ccta:{self._password}@127.0.0.1:{self._port}", f"test_{token_hex(4)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)

    def _run(self, *command):
        subprocess.run([*command, "-D", self._folder / "data"], check=True, stdout=subprocess.DEVNULL, **_AS_USER)


@cache
def cluster():
    """One for this process."""
    started = Cluster()
    atexit.register(started.close)
    return started


@pytest.fixture
def postgresql():
    return cluster().new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def any_database(request):
    """A value for database_url."""
    return cluster().new_database() if request.param == "postgresql" else None
