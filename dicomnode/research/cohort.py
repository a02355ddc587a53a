"""Scores simulated studies by the route that users' studies take: DICOM files in, findings out."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from ai_core.evaluation.scoring import CaseScore, score_case
from dicomnode.processing.analyzer import VolumeAnalyzer
from dicomnode.processing.folder import analyze_folder
from dicomnode.synthetic.study import write_simulated_study


def score_simulated(seeds: Iterable[int], analyzer: VolumeAnalyzer) -> Iterator[CaseScore]:
    for seed in seeds:
        with TemporaryDirectory(prefix="ccta-node-") as folder:
            study = Path(folder, "study")
            write_simulated_study(study, seed)
            findings = analyze_folder(study, Path(folder, "results"), analyzer).findings
            yield score_case(findings, json.loads((study / "truth.json").read_bytes()))
