"""Analysing a folder of DICOM files, or a NIfTI file, into a folder of results, with no network and no database."""

import json
from collections.abc import Iterable
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from time import perf_counter
from typing import Any
from uuid import uuid4

from PIL import Image
from pydicom import dcmread
from pydicom.uid import SecondaryCaptureImageStorage

from ai_core.errors import UnsuitableInput
from ai_core.findings.document import as_json
from ai_core.threads import side_by_side
from dicomnode.intake import nifti
from dicomnode.intake.instances import find_files
from dicomnode.processing.analyzer import Progress, VolumeAnalyzer
from dicomnode.processing.outcome import Ending, Outcome
from dicomnode.processing.study import process_study
from reporting import ResultOptions, RunInfo, build_pages

_FINDINGS = "findings.json"
_USUAL_OBJECTS = ResultOptions()


def analyze_folder(
    path: Path,
    out: Path,
    analyzer: VolumeAnalyzer,
    progress: Progress = lambda stage: None,
    options: ResultOptions = _USUAL_OBJECTS,
) -> Outcome:
    """Write the findings, result objects and pages to `out`. Without a report, `error` says why and none is written."""
    clear_results(out)
    started = perf_counter()
    run = RunInfo(uid_seed=uuid4().hex, options=options)
    if nifti.is_nifti(path):
        outcome = _analyze_nifti(path, out, analyzer, run, progress)
    else:
        outcome = process_study(find_files(path), analyzer, run, progress)
    if outcome.findings is not None:
        write_objects(out, (each.content for each in outcome.objects))
        outcome.findings["timings_s"]["total"] = round(perf_counter() - started, 2)
        write_findings(out, outcome.findings)
    return outcome


def _analyze_nifti(path: Path, out: Path, analyzer: VolumeAnalyzer, run: RunInfo, progress: Progress) -> Outcome:
    """It names no patient or study for DICOM objects to belong to, so only the pages are written."""
    try:
        progress("reading the volume")
        volume = nifti.load_ct(path)
        analysis = analyzer.analyze(volume, progress)
    except UnsuitableInput as error:
        return Outcome(Ending.REFUSED, error=error)
    note = (
        f"Analysed a NIfTI volume with voxels of {' x '.join(f'{mm:.3g}' for mm in volume.grid.spacing_mm[::-1])} mm."
    )
    _write_pages(out, [page.image for page in build_pages(analysis, replace(run, source_note=note))])
    source = {"cut_short": bool(analysis.cut_short), "note": note}
    return Outcome(Ending.REPORTED, findings=as_json(analysis) | {"source": source, "series": []})


def _write_pages(out: Path, images: list[Image.Image]) -> list[Path]:
    pages = {out / f"page-{number:02}.png": image for number, image in enumerate(images, 1)}
    side_by_side(lambda path: pages[path].save(path, compress_level=1), list(pages))
    return list(pages)


def clear_results(out: Path) -> None:
    """Make the folder ready. Results left from another study must never pass for this one's."""
    out.mkdir(parents=True, exist_ok=True)
    for pattern in (_FINDINGS, "result-[0-9][0-9].dcm", "page-[0-9][0-9].png"):
        for stale in out.glob(pattern):
            stale.unlink()


def write_objects(out: Path, objects: Iterable[bytes]) -> list[Path]:
    """Write each DICOM file, and each page among them as a PNG file too. Returns the paths of the pictures."""
    captures = []
    for number, content in enumerate(objects, 1):
        (out / f"result-{number:02}.dcm").write_bytes(content)
        if (dataset := dcmread(BytesIO(content))).SOPClassUID == SecondaryCaptureImageStorage:
            captures.append(dataset)
    return _write_pages(out, [Image.fromarray(each.pixel_array) for each in captures])


def write_findings(out: Path, findings: dict[str, Any]) -> None:
    (out / _FINDINGS).write_text(json.dumps(findings), encoding="utf-8")
