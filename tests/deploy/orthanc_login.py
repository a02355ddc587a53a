"""Debian's Orthanc with the container's settings. Run as a module, inside a network namespace."""

import sys
from base64 import b64encode
from pathlib import Path

from tests.deploy.files import orthanc_settings
from tests.interop.orthanc import request, running_orthanc


def status(login):
    return request("GET", "/studies", headers={"Authorization": f"Basic {b64encode(login).decode()}"}).status


if __name__ == "__main__":
    # The image makes this user from ORTHANC_PASSWORD.
    with running_orthanc(Path(sys.argv[1]), **orthanc_settings(), RegisteredUsers={"orthanc": "chosen"}):
        statuses = request("GET", "/studies").status, status(b"orthanc:orthanc"), status(b"orthanc:chosen")
    assert statuses == (401, 401, 200), statuses
