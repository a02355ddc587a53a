"""What the files in deploy/ say."""

import json
import re

from tests.support.serving import REPOSITORY

DEPLOY = REPOSITORY / "deploy"
COMPOSE = DEPLOY / "compose"


def instructions(name):
    """What follows each such instruction of the Dockerfile."""
    return re.findall(rf"^{name} (.*)", (DEPLOY / "Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE)


def image_environment():
    """Of the CPU image."""
    return dict(pair.split("=") for pair in instructions("ENV")[0].split())


def orthanc_settings():
    """Those of the container, for an Orthanc that runs beside the node."""
    settings = json.loads((COMPOSE / "orthanc.json").read_text().replace('"node"', '"127.0.0.1"'))
    return settings | {"LuaScripts": [path.replace("/etc/orthanc", str(DEPLOY)) for path in settings["LuaScripts"]]}


def longest_stop_s(settings):
    return 2 * settings.drain_seconds + 10
