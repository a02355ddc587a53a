"""Orthanc as the node's archive: TLS in both directions, C-FIND and C-MOVE, and storage commitment.

Run as a module, inside a network namespace. It takes a folder, where it leaves what it saw.
"""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from dicomnode.database.states import AT_REST
from tests.interop.orthanc import get, request, running_orthanc
from tests.support.certificates import Authority
from tests.support.serving import COMMAND, Served, write_config
from tests.support.studies import PATIENT, encoded, series


def exchange(folder):
    authority = Authority(folder)
    ours, theirs = authority.issue("node"), authority.issue("orthanc")
    orthanc = {
        "DicomTlsEnabled": True,
        "DicomTlsCertificate": theirs["certificate"],
        "DicomTlsPrivateKey": theirs["key"],
        "DicomTlsTrustedCertificates": theirs["authorities"],
        "DicomModalities": {"node": {"AET": "CCTA_NODE", "Host": "127.0.0.1", "Port": 11112, "UseDicomTls": True}},
    }
    pacs = {"name": "orthanc", "ae_title": "ORTHANC", "host": "127.0.0.1", "port": 4242, "storage_commitment": True}
    pacs |= {f"tls.{key}": value for key, value in ours.items()}
    listen = {"listen.port": 11112} | {f"listen.tls.{key}": value for key, value in ours.items()}
    config = write_config(folder, [pacs], quiet_seconds=3, **listen)
    with ExitStack() as stack:
        node = Served(config)
        stack.callback(node.kill)
        stack.enter_context(running_orthanc(folder, **orthanc))
        for image in series(slices=31):
            assert request("POST", "/instances", encoded(image)).status == 200
        node.wait_for(lambda: node.port)
        subprocess.run([COMMAND, "fetch", PATIENT["AccessionNumber"], "--config", config], check=True)
        seen = {"case": node.wait_for_state(*AT_REST), "in_orthanc": len(get("/instances"))}
        (folder / "seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    exchange(Path(sys.argv[1]))
