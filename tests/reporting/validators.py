"""What dicom3tools, DCMTK, PixelMed and Poppler make of the results."""

import re
import subprocess
from pathlib import Path

from tests.reporting.sources import encoded
from tests.support.tools import require, unavailable

_PIXELMED = Path("/usr/share/java/pixelmed.jar")
_JAVA_OPTIONS = (
    *(f"-Djdk.xml.{limit}Limit=0" for limit in ("xpathExprOp", "xpathExprGrp", "xpathTotalOp")),
    *("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
)


def complaints(objects, sources, folder):
    """Every error line of dciodvfy, dsrdump and dcentvfy."""
    paths = _written([*objects, *sources], folder)
    commands = [("dcentvfy", *paths)]
    for path, instance in zip(paths, objects, strict=False):
        commands += [("dciodvfy", "-new", path)] + [("dsrdump", path)] * (instance.Modality == "SR")
    found = []
    for command in commands:
        status, output = _run(*command)
        errors = [line for line in output.splitlines() if line.startswith(("Error", "E:", "F:"))]
        found += errors or [f"{command[0]} exited with {status}"] * bool(status)
    return found


def template_complaints(reports, folder):
    """PixelMed's error lines for each report. It exits with 0 on errors, and can stop early without one."""
    if not _PIXELMED.exists():
        unavailable("Debian's libpixelmed-java is not installed")
    program = Path(__file__).with_name("ValidateReports.java")
    status, output = _run("java", *_JAVA_OPTIONS, "-cp", _PIXELMED, program, *_written(reports, folder))
    assert status == 0, output[-2000:]
    found = []
    for report, said in zip(reports, re.split("^== ", output, flags=re.MULTILINE)[1:], strict=True):
        due = ["IOD validation complete"] + ["Found Root Template TID_1500"] * (report.SeriesNumber == 9003)
        errors = [line for line in said.splitlines() if line.startswith(("Error", "Internal Error"))]
        found.append(errors + [f"never said: {line}" for line in due if line not in said])
    return found


def pdf_text(result):
    """The words of an Encapsulated PDF, as Poppler reads them."""
    require("pdftotext")
    content = result.EncapsulatedDocument[: result.EncapsulatedDocumentLength]
    done = subprocess.run(["pdftotext", "-", "-"], input=content, capture_output=True, check=True)
    assert not done.stderr
    return " ".join(done.stdout.decode().split())


def _written(instances, folder):
    paths = [folder / f"{number}.dcm" for number in range(len(instances))]
    for path, instance in zip(paths, instances, strict=True):
        path.write_bytes(encoded(instance))
    return paths


def _run(tool, *arguments):
    require(tool)
    done = subprocess.run([tool, *arguments], capture_output=True, text=True, errors="replace")
    return done.returncode, f"{done.stdout}\n{done.stderr}"
