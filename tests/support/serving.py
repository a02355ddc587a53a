"""A node in a process of its own. Run as a module, this is `serve` or `worker` with the stand-in analyzer."""

import json
import re
import subprocess
import sys
from pathlib import Path

from dicomnode.database.engine import Database
from dicomnode.database.filters import CaseFilter
from dicomnode.database.tables import Case
from dicomnode.database.views import describe_case
from dicomnode.logs import configure_logging
from dicomnode.service.node import running_node, running_worker, until_signalled
from dicomnode.settings import load_settings
from tests.support.stand_in import StandIn
from tests.support.waiting import wait_for

COMMAND = str(Path(sys.executable).with_name("ccta-node"))
WITH_STAND_IN = (sys.executable, "-m", __spec__.name)
WORKER_WITH_STAND_IN = (*WITH_STAND_IN, "worker")
REPOSITORY = Path(__file__).parents[2]


def write_config(folder, destinations=(), **values):
    """Settings with short waits, on a free port."""
    values = {"data_dir": "data", "quiet_seconds": 0.5, "listen.port": 0, "retry.first_seconds": 0.1} | values
    lines = [f"{key} = {json.dumps(value)}" for key, value in values.items() if value is not None]
    for destination in destinations:
        lines += ["[[destinations]]", *(f"{key} = {json.dumps(value)}" for key, value in destination.items())]
    (folder / "node.toml").write_text("\n".join(lines))
    return folder / "node.toml"


class Served:
    def __init__(self, config, command=WITH_STAND_IN, name="node"):
        self._log, settings = config.with_name(f"{name}.log"), load_settings(config)
        self.database = Database(settings.data_dir, settings.database_url)
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*command, "--config", config], stderr=log, cwd=REPOSITORY)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def port(self):
        return int(self.wait_for(lambda: re.search(r"listening .* port (\d+)", self.log))[1])

    @property
    def worker_name(self):
        """None until it has started."""
        found = re.search(r"listening as|working as ([\w.-]+)", self.log)
        return found and (found[1] or "node")

    def cases(self):
        with self.database.read() as session:
            return [describe_case(session, case) for case in session.scalars(CaseFilter().select(Case)).all()]

    def wait_for(self, probe):
        def while_alive():
            assert self.process.poll() is None, self.log
            return probe()

        return wait_for(while_alive)

    def wait_for_state(self, *states):
        """The newest case, once it is in one of the states."""
        return self.wait_for(lambda: next((case for case in self.cases()[:1] if case["state"] in states), None))

    def terminate(self):
        self.process.terminate()
        return self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.database.close()


if __name__ == "__main__":
    config_path = Path(sys.argv[-1])
    loaded, running = load_settings(config_path), running_worker if "worker" in sys.argv else running_node
    configure_logging(log_format=loaded.log_format)
    until_signalled(running(loaded, StandIn(config_path.parent)))
