"""Orthanc and the real node, set up from the files in deploy/. Run as a module, inside a network namespace.

Those files name fixed ports. This takes a folder, where it leaves what it saw, and the files of a CCTA.
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from shutil import copy

from pydicom.uid import CTImageStorage

from dicomnode.database.states import AT_REST
from dicomnode.network.sender import Sender
from dicomnode.settings import Destination
from tests.deploy.files import DEPLOY, orthanc_settings
from tests.interop.orthanc import fetch, get, running_orthanc
from tests.support.serving import COMMAND, Served
from tests.support.studies import series, write

ORTHANC = Destination(name="orthanc", ae_title="ORTHANC", host="127.0.0.1", port=4242)
ROUTING = orthanc_settings() | {"StableAge": 3, "AuthenticationEnabled": False}


def forwarded_counts():
    """How many instances each finished forward sent."""
    jobs = get("/jobs?expand")
    assert not [job for job in jobs if job["State"] == "Failure"], jobs
    return [job["Content"]["InstancesCount"] for job in jobs if job["State"] == "Success"]


def exchange(folder, images):
    os.environ |= {"CCTA_NODE_DATA_DIR": str(folder / "data"), "CCTA_NODE_QUIET_SECONDS": "3"}
    with ExitStack() as stack:
        stack.enter_context(running_orthanc(folder, **ROUTING))
        node = Served(Path(copy(DEPLOY / "ccta-node.toml", folder)), (COMMAND, "serve"))
        stack.callback(node.kill)
        knee = series(slices=2, StudyDescription="Knee", SeriesDescription="Bone", BodyPartExamined="KNEE")
        node.wait_for(lambda: node.port)
        list(
            Sender("SCANNER").send(ORTHANC, [(path, CTImageStorage) for path in write(knee, folder / "knee") + images])
        )

        before = node.wait_for_state(*AT_REST)
        (study,) = (each for each in get("/studies?expand") if each["MainDicomTags"]["StudyDescription"] != "Knee")
        instances = get(f"/studies/{study['ID']}/instances")
        node.wait_for(lambda: len(instances) in forwarded_counts())
        subprocess.run(["echoscu", "-aet", "ORTHANC", "-aec", "CCTA_NODE", "127.0.0.1", "11112"], check=True)
        status = node.terminate()

        (folder / "held").mkdir()
        for instance in get(f"/studies/{study['ID']}/instances"):
            (folder / "held" / instance["ID"]).write_bytes(fetch(f"/instances/{instance['ID']}/file"))
        seen = {"before": before, "after": node.cases(), "forwarded": forwarded_counts(), "exit_status": status}
        (folder / "seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    exchange(Path(sys.argv[1]), [Path(file) for file in sys.argv[2:]])
