"""Each intake variant gives the findings of the clean study: python -m tests.drills.variants --seed 4

A lossless variant must give the very same findings. A resampled one is another image of the same heart, and must stay
within the tolerances below.
"""

import argparse
import sys
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ai_core.simulation.study import simulate
from ai_core.simulation.unenhanced import simulate_unenhanced
from dicomnode.intake.instances import find_files, read_study
from dicomnode.intake.pixels import load_volume
from dicomnode.intake.selection import select
from dicomnode.processing.analyzer import load_analyzer
from dicomnode.processing.study import process_study
from reporting import RunInfo
from tests.drills.variant_studies import CLEAN, LOSSLESS, RESAMPLED, USED_SERIES, Scan, as_scanned

STENOSIS_POINTS = 10  # in each segment that both grade
AGATSTON_SHARE, AGATSTON_POINTS = 0.1, 5
_MAIN_SEGMENTS = 1, 2, 3, 5, 6, 7, 11
_ABOUT_THE_FILES = "source", "series", "timings_s"


@dataclass
class Remembering:
    """Analyses each distinct volume once. Most variants decode to the very voxels of the clean study."""

    analyzer: object
    known: dict = field(default_factory=dict)

    def _once(self, volumes, work):
        key = tuple(
            (sha256(np.ascontiguousarray(each.values).data).digest(), *each.affine.round(9).ravel()) for each in volumes
        )
        if key not in self.known:
            self.known[key] = work()
        return self.known[key]

    def analyze(self, volume, progress=None):
        return self._once([volume], lambda: self.analyzer.analyze(volume))

    def score_calcium(self, analysis, volume, unenhanced, thickness_mm):
        return self._once(
            [volume, unenhanced], lambda: self.analyzer.score_calcium(analysis, volume, unenhanced, thickness_mm)
        )


def findings_of(variant, scan, analyzer):
    with TemporaryDirectory() as folder:
        variant(scan, Path(folder))
        paths = find_files(Path(folder))
        outcome = process_study(paths, analyzer, RunInfo("seed"))
        series = {instance.header.SeriesInstanceUID for instance in read_study(paths).instances}
    if outcome.error:
        raise outcome.error
    assert {verdict.series_instance_uid for verdict in outcome.series if verdict.reason} == series
    assert [verdict.number for verdict in outcome.series if verdict.code == "used"] == [USED_SERIES]
    return outcome.findings


def _stenosis_apart(clean, found):
    pairs = zip(clean["segments"], found["segments"], strict=True)
    percents = ((first["stenosis_percent"], second["stenosis_percent"]) for first, second in pairs)
    return max((abs(first - second) for first, second in percents if None not in (first, second)), default=0)


def differences(clean, found):
    return [key for key in clean if key not in _ABOUT_THE_FILES and clean[key] != found[key]]


def beyond_tolerance(clean, found):
    scores = clean["agatston"], found["agatston"]
    within = {
        "category": clean["cad_rads"]["category"] == found["cad_rads"]["category"],
        "dominance": clean["dominance"] == found["dominance"],
        "main segments": all(
            clean["segments"][n - 1]["status"] == found["segments"][n - 1]["status"] for n in _MAIN_SEGMENTS
        ),
        "stenosis": _stenosis_apart(clean, found) <= STENOSIS_POINTS,
        "agatston": scores[0] == scores[1]
        if None in scores
        else abs(scores[0] - scores[1]) <= max(AGATSTON_SHARE * scores[0], AGATSTON_POINTS),
    }
    return [name for name, holds in within.items() if not holds]


def _simulated(seed):
    scan = simulate(seed)
    unenhanced = simulate_unenhanced(scan.truth)
    return Scan(scan.volume, scan.slice_thickness_mm, unenhanced.volume, unenhanced.slice_thickness_mm)


def _from_folder(folder):
    stack = select(read_study(find_files(folder))).candidates[0]
    return Scan(load_volume(stack), stack.thickness_mm)


def _print_row(name, clean, found, verdict):
    figures = f"{found['cad_rads']['text']:24} {found['agatston']!s:>8} {_stenosis_apart(clean, found):6}"
    print(f"{name:34} {figures}  {verdict}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--seed", type=int, help="of a simulated study with a calcium scan")
    source.add_argument("--folder", type=Path, help="a real study, whose CCTA is encoded anew")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="the variants with one in their name")
    arguments = parser.parse_args()
    scan = (_from_folder(arguments.folder) if arguments.folder else _simulated(arguments.seed)).mapped(as_scanned)
    analyzer, failed = Remembering(load_analyzer("cpu")), False
    clean = findings_of(CLEAN, scan, analyzer)
    print(f"{'variant':34} {'result':24} Agatston points  (the most that a segment's stenosis differs)")
    _print_row("clean", clean, clean, "")
    for variants, compare, passed in (
        (LOSSLESS, differences, "same"),
        (RESAMPLED, beyond_tolerance, "within tolerance"),
    ):
        for name, variant in variants.items():
            if any(word in name for word in arguments.only):
                found = findings_of(variant, scan, analyzer)
                problems = compare(clean, found)
                _print_row(name, clean, found, f"FAILED: {', '.join(problems)}" if problems else passed)
                failed |= bool(problems)
    return failed


if __name__ == "__main__":
    sys.exit(main())
