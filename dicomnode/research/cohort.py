"""Runs the evaluations. Simulated studies take the route that users' studies take: DICOM files in, findings out."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from ai_core.errors import UnsuitableInput
from ai_core.evaluation import scoring, stability
from ai_core.findings.tree import CoronaryTree
from ai_core.geometry.volume import Volume
from ai_core.simulation.host import Host
from dicomnode.processing.analyzer import Progress, VolumeAnalyzer
from dicomnode.processing.folder import analyze_folder
from dicomnode.synthetic.study import write_simulated_study

_MOST_AT_ONCE = 4  # a study can need 3 GB
_Result = TypeVar("_Result")


def _each(work: Callable[[int], _Result], seeds: Sequence[int], progress: Progress) -> list[_Result]:
    results = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE)) as pool:
        for result in pool.map(work, seeds):
            results.append(result)
            progress(f"{len(results)} of {len(seeds)} studies scored")
    return results


def score_simulated(
    seeds: Sequence[int], host: Host | None, analyzer: VolumeAnalyzer, progress: Progress
) -> dict[str, str]:
    def score(seed: int) -> scoring.CaseScore:
        with TemporaryDirectory(prefix="ccta-node-") as folder:
            study = Path(folder, "study")
            write_simulated_study(study, seed, host=host)
            findings = analyze_folder(study, Path(folder, "results"), analyzer).findings
            truth = json.loads((study / "truth.json").read_bytes())
        return scoring.score_case(findings, truth, host.own_vessels if host else None)

    return scoring.summarise(_each(score, seeds, progress))


def score_perturbed(seeds: Sequence[int], scan: Volume, analyzer: VolumeAnalyzer, progress: Progress) -> dict[str, str]:
    original = analyzer.analyze(scan, progress).tree
    if (root_mm := original.root_mm) is None:
        raise UnsuitableInput("no_aorta", "There is no tree to compare with: the scan's aortic root was not found.")

    def score(seed: int) -> dict[str, float]:
        copy = stability.perturb(scan, root_mm, seed)
        try:
            again = analyzer.analyze(copy.volume, lambda stage: None).tree
        except UnsuitableInput:  # too little contrast is left
            again = CoronaryTree()
        return stability.kept_course(original, again, copy.from_original)

    return stability.summarise(original, _each(score, seeds, progress))
