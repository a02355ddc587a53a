"""Analysing a folder of DICOM files into a folder of results, with no network and no database."""

import json
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from time import perf_counter
from typing import Any
from uuid import uuid4

from PIL import Image
from pydicom import dcmread

from dicomnode.intake.instances import find_files
from dicomnode.processing.analyzer import Progress, VolumeAnalyzer
from dicomnode.processing.outcome import Outcome
from dicomnode.processing.study import process_study
from reporting import RunInfo

_FINDINGS = "findings.json"


def analyze_folder(path: Path, out: Path, analyzer: VolumeAnalyzer, progress: Progress = lambda stage: None) -> Outcome:
    """Write the findings, result objects and pages to `out`. Without a report, `error` says why and none is written."""
    clear_results(out)
    started = perf_counter()
    outcome = process_study(find_files(path), analyzer, RunInfo(uid_seed=uuid4().hex), progress)
    if outcome.findings is not None:
        write_objects(out, (each.content for each in outcome.objects))
        outcome.findings["timings_s"]["total"] = round(perf_counter() - started, 2)
        write_findings(out, outcome.findings)
    return outcome


def clear_results(out: Path) -> None:
    """Make the folder ready. Results left from another study must never pass for this one's."""
    out.mkdir(parents=True, exist_ok=True)
    for pattern in (_FINDINGS, "result-[0-9][0-9].dcm", "page-[0-9][0-9].png"):
        for stale in out.glob(pattern):
            stale.unlink()


def write_objects(out: Path, objects: Iterable[bytes]) -> list[Path]:
    """Write each DICOM file, and each picture among them as a PNG file too. Returns the paths of the pictures."""
    pages: list[Path] = []
    for number, content in enumerate(objects, 1):
        (out / f"result-{number:02}.dcm").write_bytes(content)
        dataset = dcmread(BytesIO(content))
        if "PixelData" in dataset:
            pages.append(out / f"page-{len(pages) + 1:02}.png")
            Image.fromarray(dataset.pixel_array).save(pages[-1], compress_level=1)
    return pages


def write_findings(out: Path, findings: dict[str, Any]) -> None:
    (out / _FINDINGS).write_text(json.dumps(findings), encoding="utf-8")
