"""The whole analysis of one volume."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from ai_core.anatomy.aorta import LEAST_AORTA_HU, Aorta, find_aortas
from ai_core.anatomy.evidence import gather_evidence
from ai_core.anatomy.labelling import Labelled, label
from ai_core.anatomy.tracing import Traced, trace
from ai_core.calcium.scoring import score_calcium
from ai_core.errors import UnsuitableInput
from ai_core.findings.analysis import Analysis, CadRads, Status, VesselReading
from ai_core.findings.cad_rads import assess, unread_segments, with_calcium
from ai_core.findings.quality import ImageQuality
from ai_core.findings.tree import CoronaryTree, Ending
from ai_core.geometry.cpr import curved_views
from ai_core.geometry.mpr import VesselView
from ai_core.geometry.volume import Grid, Volume
from ai_core.grading.decision import Verdict, decide, unreadable_share
from ai_core.grading.endings import ending_of
from ai_core.grading.graders import Opinions, PatientScores, consult
from ai_core.grading.stents import stents_of
from ai_core.grading.straightened import Straightened
from ai_core.models.bundle import BUNDLED, Bundle
from ai_core.models.check import try_out
from ai_core.models.loading import load_engine
from ai_core.threads import side_by_side
from ai_core.warming import load_kernels

_CONFIRMED = 1.2  # of `Traced.joined`: arteries pass close to other columns, but open into none
_HEART_ABOVE_ROOT_MM, _HEART_BELOW_ROOT_MM = 20, 55  # the least that holds the left main and the distal RCA


@dataclass
class _Stages:
    progress: Callable[[str], None] | None
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        if self.progress:
            self.progress(name)
        start = time.perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start


def _notes(tree: CoronaryTree, verdicts: list[Verdict], cad_rads: CadRads, direct_score: float | None) -> Iterator[str]:
    if tree.root_mm is None:
        yield "The aortic root was not found."
    if tree.grafts_mm:
        yield "N: the heart has a bypass graft. Grafts are not graded, and a native stenosis may be bypassed."
    for side, ostium in (("left", tree.left_ostium_mm), ("right", tree.right_ostium_mm)):
        if ostium is None:
            yield f"No {side} ostium was found in its usual sinus: anomalous origin not excluded."
    findings = [verdict.finding for verdict in verdicts]
    unread = [finding.segment for finding in unread_segments(findings, tree.dominance)]
    unread += [verdict.finding.segment for verdict in verdicts if verdict.partly_read]
    if unread:
        yield f"Obstruction cannot be ruled out in {', '.join(segment.label for segment in sorted(unread))}."
    doubted = [f.segment.label for f in findings if f.status is Status.GRADED and f.reason]
    if doubted:
        yield f"The grade of {', '.join(doubted)} is in doubt: see the segment table."
    if direct_score is not None and cad_rads.category != "N" and (direct_score >= 2.5) != (cad_rads.category >= "3"):
        yield f"The multi-task network's own CAD-RADS score, {direct_score:.1f}, is on the other side of 50 %."


def _misses_heart(scan: Grid, tree: CoronaryTree) -> bool:
    low, high = scan.bounds_mm
    root = tree.root_mm
    return root is None or not low[2] + _HEART_BELOW_ROOT_MM <= root[2] <= high[2] - _HEART_ABOVE_ROOT_MM


def _reading(opinions: Opinions, view: VesselView, ending: Ending, verdicts: list[Verdict]) -> VesselReading:
    """The lumen's profile is drawn to each lesion's grade, so that a picture never contradicts its caption."""
    measured, vessel = opinions.measured, opinions.vessel
    lumen_mm = np.minimum(measured.lumen_mm, measured.reference_mm)
    stenosis = np.where(opinions.wall.stented, opinions.wall.stent_stenosis, measured.stenosis)
    for each in (each for span in vessel.spans for each in verdicts[span.segment - 1].graded[::-1]):
        at = int(np.linalg.norm(vessel.centerline_mm - each.lesion.position_mm, axis=1).argmin())
        shape = ((stenosis[each.points] + 0.01) / (stenosis[at] + 0.01)).clip(0, 1)
        lumen_mm[each.points] = measured.reference_mm[each.points] * (1 - shape * each.lesion.stenosis_percent / 100)
    own = VesselView(view.sections[: len(lumen_mm)])
    return VesselReading(vessel, own, lumen_mm, measured.reference_mm, opinions.grad_cam, ending)


def _with_curved_views(volume: Volume, reading: VesselReading) -> VesselReading:
    return replace(reading, curved=curved_views(volume, reading.vessel.centerline_mm, reading.vessel.spans[0].start))


class Analyzer:
    """Holds the models; make one and keep it. `device` is "auto", "cpu" or "cuda"; `engine`, "onnx" or "torch"."""

    def __init__(self, device: str = "auto", bundle: Path = BUNDLED, engine: str = "onnx") -> None:
        self.bundle = Bundle.load(bundle)
        self.model = self.bundle.info
        self.engine = load_engine(self.bundle, device, engine)
        self.device = self.engine.device
        try_out(self.bundle, self.engine)
        load_kernels()

    def analyze(self, volume: Volume, progress: Callable[[str], None] | None = None) -> Analysis:
        """Raises `UnsuitableInput` for a scan without contrast. Whatever is not found makes the category N."""
        stage = _Stages(progress)
        study = self._straighten(volume, stage)
        with stage("grading"):
            analysis = self.grade(study)
            readings = side_by_side(partial(_with_curved_views, volume), analysis.readings)
            return replace(analysis, readings=tuple(readings), timings_s=stage.seconds)

    def score_calcium(self, analysis: Analysis, volume: Volume, unenhanced: Volume, thickness_mm: float) -> Analysis:
        """The analysis of `volume`, with the Agatston score of a gated, unenhanced scan of that heart at 120 kVp.

        Raises `UnsuitableInput`, with the reason, where that scan cannot be scored.
        """
        started = time.perf_counter()
        calcium = score_calcium(analysis, volume, unenhanced, thickness_mm, self.engine)
        timings_s = {**analysis.timings_s, "calcium": time.perf_counter() - started}
        cad_rads = with_calcium(analysis.cad_rads, calcium.agatston)
        return replace(analysis, calcium=calcium, cad_rads=cad_rads, timings_s=timings_s)

    def straighten(self, volume: Volume) -> Straightened:
        """The first and slower half of `analyze`, which depends on the vessel network alone."""
        return self._straighten(volume, _Stages(None))

    def judge(self, study: Straightened) -> tuple[list[Opinions], list[Ending], list[Verdict], PatientScores | None]:
        opinions, scores = consult(self.engine, self.bundle.manifest, study)
        endings = [ending_of(each, study.labelled, study.scan) for each in opinions]
        return opinions, endings, decide(opinions, endings, study, self.bundle.manifest.calibration), scores

    def grade(self, study: Straightened) -> Analysis:
        """The second half of `analyze`."""
        opinions, endings, verdicts, scores = self.judge(study)
        tree, findings = study.labelled.tree, tuple(verdict.finding for verdict in verdicts)
        lesions = [each.lesion for verdict in verdicts for each in verdict.graded]
        stents = tuple(stents_of(opinions, findings))
        cad_rads = assess(
            findings,
            tree.dominance,
            [verdict.finding.segment for verdict in verdicts if verdict.partly_read],
            high_risk=any(lesion.high_risk for lesion in lesions),
            stent=bool(stents),
            graft=bool(tree.grafts_mm),
        )
        direct_score, quality = scores.cad_rads if scores else None, None
        if study.lumen_hu is not None:
            quality = ImageQuality(study.lumen_hu, study.noise_hu, unreadable_share(opinions, tree.dominance))
        return Analysis(
            cad_rads=cad_rads,
            segments=findings,
            lesions=tuple(sorted(lesions, key=lambda lesion: -lesion.stenosis_percent)),
            tree=tree,
            readings=tuple(_reading(*each, verdicts) for each in zip(opinions, study.views, endings, strict=True)),
            notes=tuple(_notes(tree, verdicts, cad_rads, direct_score)),
            direct_score=direct_score,
            lumen_hu=study.lumen_hu,
            cut_short=any(v.cut_short for v in verdicts) or (cad_rads.has_n and _misses_heart(study.scan, tree)),
            model=self.model,
            device=self.device,
            timings_s={},
            calcification_score=scores.calcification if scores else None,
            stents=stents,
            quality=quality,
        )

    def _straighten(self, volume: Volume, stage: _Stages) -> Straightened:
        with stage("aorta"):
            candidates = find_aortas(volume)
        if not candidates or not (confirmed := self._trace(volume, candidates, stage)):
            return Straightened.of(volume, Labelled(CoronaryTree()), None)
        with stage("labels"):
            return Straightened.of(volume, label(*confirmed), confirmed[0].lumen_hu)

    def _trace(self, volume: Volume, candidates: list[Aorta], stage: _Stages) -> tuple[Aorta, Traced] | None:
        """The likeliest aorta from which arteries grow. The less it looks like one, the more plainly they must."""
        attempts: list[tuple[Aorta, Traced]] = []
        for aorta in candidates:
            with stage("vessels"):
                evidence = gather_evidence(volume, aorta, self.engine)
            with stage("centerlines"):
                attempts.append((aorta, trace(volume, aorta, evidence)))
            confirmed = attempts[-1][1].joined >= _CONFIRMED
            attempts = [max(attempts, key=lambda attempt: attempt[0].likeness ** 0.5 * (0.3 + attempt[1].joined))]
            del evidence  # only the best is kept while the next is gathered
            if confirmed:
                break
        ((aorta, traced),) = attempts
        if aorta.lumen_hu < LEAST_AORTA_HU:
            message = f"No contrast, or too little: the aorta has {aorta.lumen_hu:.0f} HU and needs {LEAST_AORTA_HU}."
            raise UnsuitableInput("no_contrast", message)
        return (aorta, traced) if traced.joined >= np.interp(aorta.likeness, [0.3, 0.75], [_CONFIRMED, 0]) else None
