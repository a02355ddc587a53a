"""Runs the evaluations."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from ai_core.analyzer import Analyzer
from ai_core.errors import UnsuitableInput
from ai_core.evaluation import painting, scoring, stability
from ai_core.evaluation.cache import NOTHING_TRACED, StudyCache
from ai_core.evaluation.comparison import Comparison, compare
from ai_core.evaluation.reads import ReadStudy
from ai_core.evaluation.simulated import Cohort
from ai_core.evaluation.walls import WallScore, score_walls, summarise_walls
from ai_core.findings.analysis import Analysis
from ai_core.findings.document import as_json
from ai_core.geometry.volume import Volume
from ai_core.simulation.unenhanced import simulate_unenhanced
from dicomnode.processing.analyzer import Progress
from dicomnode.research.parallel import each

_SCORED = "studies scored"


def score_reads(studies: Sequence[ReadStudy], analyzer: Analyzer, progress: Progress) -> list[Comparison]:
    """Those that the bundle was not trained on."""
    manifest = analyzer.bundle.manifest
    unseen = [read for read in studies if read.fingerprint not in manifest.training_studies]
    return each(lambda read: compare(analyzer.grade(read.study), read, manifest.calibration), unseen, _SCORED, progress)


def score_seed(
    cohort: Cohort, analyzer: Analyzer, cache: StudyCache, seed: int
) -> tuple[scoring.CaseScore, WallScore, Comparison]:
    """The categories are scored on the CCTA alone."""
    scan = cohort.scan(seed) if cohort.calcium_scan else None
    read, truth = cohort.study(seed, analyzer, cache, scan)
    analysis = with_calcium = analyzer.grade(read.study)
    if scan:
        plain = simulate_unenhanced(scan.truth)
        truth["agatston"] = plain.agatston
        with suppress(UnsuitableInput):
            with_calcium = analyzer.score_calcium(analysis, scan.volume, plain.volume, plain.slice_thickness_mm)
    case = scoring.score_case(as_json(analysis), truth, cohort.host.own_vessels if cohort.host else None)
    return case, score_walls(with_calcium, truth), compare(analysis, read, analyzer.bundle.manifest.calibration)


def score_simulated(
    seeds: Sequence[int], cohort: Cohort, analyzer: Analyzer, work: Path, progress: Progress
) -> tuple[dict[str, str], list[Comparison]]:
    score = partial(score_seed, cohort, analyzer, StudyCache(work, analyzer.bundle))
    cases, walls, comparisons = zip(*each(score, seeds, _SCORED, progress), strict=True)
    return scoring.summarise(cases) | summarise_walls(walls), list(comparisons)


def _again(copy: Volume, analyzer: Analyzer) -> Analysis:
    try:
        return analyzer.analyze(copy)
    except UnsuitableInput:  # too little contrast is left
        return analyzer.grade(NOTHING_TRACED)


def score_perturbed(seeds: Sequence[int], scan: Volume, analyzer: Analyzer, progress: Progress) -> dict[str, str]:
    original = analyzer.analyze(scan, progress).tree
    if (root_mm := original.root_mm) is None:
        raise UnsuitableInput("no_aorta", "There is no tree to compare with: the scan's aortic root was not found.")

    def score(seed: int) -> tuple[dict[str, float], Analysis]:
        copy = stability.perturb(scan, root_mm, seed)
        again = _again(copy.volume, analyzer)
        return stability.kept_course(original, again.tree, copy.from_original), again

    kept, analyses = zip(*each(score, seeds, _SCORED, progress), strict=True)
    return stability.summarise(original, kept) | stability.summarise_grades(analyses)


def score_painted(
    first_seed: int, lesions: int, scan: Volume, analyzer: Analyzer, progress: Progress
) -> dict[str, str]:
    original = analyzer.analyze(scan, progress)
    if not (per_copy := sum(len(painting.places(reading, original)) > 0 for reading in original.readings)):
        raise UnsuitableInput("nothing_to_paint", "No main vessel of the scan has a graded stretch of 2 mm or more.")

    def score(seed: int) -> list[tuple[painting.Painted, int | None]]:
        copy, painted = painting.paint(scan, original, seed)
        again = _again(copy, analyzer)
        return [(lesion, painting.reported_percent(lesion, again)) for lesion in painted]

    copies = each(score, range(first_seed, first_seed + -(-lesions // per_copy)), _SCORED, progress)
    return painting.summarise([result for copy in copies for result in copy][:lesions])
