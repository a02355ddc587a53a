"""OHIF's built files and Orthanc's DICOMweb, on one origin."""

import json
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from tests.interop.orthanc import request, running_orthanc
from tests.support.serving import REPOSITORY

VIEWER = REPOSITORY / "build" / "ohif"
DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")

_CONFIG = {
    "routerBasename": "/",
    "extensions": [],
    "modes": [],
    "showStudyList": False,
    "showWarningMessageForCPUFallback": False,
    "maxNumberOfWebWorkers": 1,
    "investigationalUseDialog": {"option": "never"},
    "defaultDataSourceName": "orthanc",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "orthanc",
            "configuration": {
                **dict.fromkeys(("qidoRoot", "wadoRoot"), "/dicom-web"),
                **dict.fromkeys(("imageRendering", "thumbnailRendering"), "wadors"),
                **dict.fromkeys(("enableStudyLazyLoad", "omitQuotationForMultipartRequest"), True),
                "bulkDataURI": {"enabled": True},
            },
        }
    ],
}


class _Site(SimpleHTTPRequestHandler):
    """The viewer's files and Orthanc, on one origin."""

    def do_GET(self):
        if self.path.startswith("/dicom-web/"):
            answer = request("GET", self.path, headers={key: self.headers[key] for key in ("Accept", "Host")})
            self._answer(answer.status, answer.getheader("Content-Type"), answer.read())
        elif self.path == "/app-config.js":
            self._answer(200, "text/javascript", f"window.config = {json.dumps(_CONFIG)};".encode())
        else:
            self.path = "/index.html" if self.path.startswith("/viewer?") else self.path
            super().do_GET()

    def _answer(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """A line for each of hundreds of requests would bury a failure."""


@contextmanager
def serving(files, scratch):
    """Gives the address of a viewer whose archive holds these DICOM files."""
    settings = {"DicomServerEnabled": False, "HttpCompressionEnabled": False, "Plugins": [str(DICOMWEB_PLUGIN)]}
    with (
        running_orthanc(scratch, **settings),
        ThreadingHTTPServer(("127.0.0.1", 0), partial(_Site, directory=VIEWER)) as site,
    ):
        for file in files:
            assert request("POST", "/instances", file.read_bytes()).status == 200, file
        Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}"
        finally:
            site.shutdown()
