"""Runs the evaluations."""

from collections.abc import Sequence
from pathlib import Path

from ai_core.analyzer import Analyzer
from ai_core.errors import UnsuitableInput
from ai_core.evaluation import painting, scoring, stability
from ai_core.evaluation.cache import NOTHING_TRACED, StudyCache
from ai_core.evaluation.comparison import Comparison, compare
from ai_core.evaluation.reads import ReadStudy
from ai_core.evaluation.simulated import simulated_study
from ai_core.findings.analysis import Analysis
from ai_core.findings.document import as_json
from ai_core.geometry.volume import Volume
from ai_core.simulation.host import Host
from dicomnode.processing.analyzer import Progress
from dicomnode.research.parallel import each

_SCORED = "studies scored"


def score_reads(studies: Sequence[ReadStudy], analyzer: Analyzer, progress: Progress) -> list[Comparison]:
    """Those that the bundle was not trained on."""
    manifest = analyzer.bundle.manifest
    unseen = [read for read in studies if read.fingerprint not in manifest.training_studies]
    return each(lambda read: compare(analyzer.grade(read.study), read, manifest.calibration), unseen, _SCORED, progress)


def score_simulated(
    seeds: Sequence[int], host: Host | None, analyzer: Analyzer, work: Path, progress: Progress
) -> tuple[dict[str, str], list[Comparison]]:
    cache = StudyCache(work, analyzer.bundle)

    def score(seed: int) -> tuple[scoring.CaseScore, Comparison]:
        read, truth = simulated_study(seed, host, analyzer, cache)
        analysis = analyzer.grade(read.study)
        case = scoring.score_case(as_json(analysis), truth, host.own_vessels if host else None)
        return case, compare(analysis, read, analyzer.bundle.manifest.calibration)

    cases, comparisons = zip(*each(score, seeds, _SCORED, progress), strict=True)
    return scoring.summarise(cases), list(comparisons)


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
