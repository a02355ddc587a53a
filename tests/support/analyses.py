"""Ready-made analyses of a painted heart, for testing what comes after the analysis without running it.

Each builder takes the `Grid` that the tree must lie inside; `Grid.axial(low_mm, high_mm, 1)` makes one from a box.
"""

from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter

from ai_core.findings.analysis import (
    Analysis,
    CadRads,
    Lesion,
    ModelInfo,
    Plaque,
    SegmentFinding,
    Status,
    VesselReading,
)
from ai_core.findings.calcium import ARTERIES, LEFT_OUT, CalciumScore, Deposit
from ai_core.findings.plaque import Feature, PlaqueVolume, Stent
from ai_core.findings.quality import ImageQuality
from ai_core.findings.segments import Dominance
from ai_core.findings.segments import Segment as S
from ai_core.findings.tree import CoronaryTree, Ending, Span, Vessel
from ai_core.geometry.cpr import curved_views
from ai_core.geometry.curves import arc_length, evenly_spaced
from ai_core.geometry.mpr import MPR_MM, MPR_WIDTH, VesselView
from ai_core.geometry.volume import Grid, Volume

GRID = Grid.axial(np.array([-40.0, -70.0, -160.0]), np.array([70.0, 30.0, -70.0]), (1.0, 0.5, 0.5))
MODEL = ModelInfo("test-bundle", "5e" * 32, "The weights were trained on simulated scans only.", False)
LUMEN_HU = 420.0

# Waypoints are (x, y, z) as fractions of the grid's box.
_ROOT, _LEFT_OSTIUM, _RIGHT_OSTIUM = (0.33, 0.45, 0.85), (0.42, 0.52, 0.88), (0.28, 0.33, 0.80)
# name: (parent, where along the parent it leaves, waypoints, where each segment ends)
_COURSES = {
    "LAD": (
        None,
        0,
        [_LEFT_OSTIUM, (0.55, 0.50, 0.88), (0.70, 0.30, 0.78), (0.80, 0.13, 0.48), (0.85, 0.12, 0.12)],
        {S.LM: 0.1, S.P_LAD: 0.33, S.M_LAD: 0.65, S.D_LAD: 1},
    ),
    "LCx": ("LAD", 0.1, [(0.60, 0.68, 0.76), (0.64, 0.84, 0.52), (0.57, 0.88, 0.30)], {S.P_LCX: 0.4, S.D_LCX: 1}),
    "RCA": (
        None,
        0,
        [_RIGHT_OSTIUM, (0.16, 0.22, 0.70), (0.10, 0.24, 0.40), (0.18, 0.42, 0.16), (0.42, 0.62, 0.13)],
        {S.P_RCA: 0.3, S.M_RCA: 0.62, S.D_RCA: 1},
    ),
    "D1": ("LAD", 0.33, [(0.82, 0.38, 0.70), (0.92, 0.38, 0.48)], {S.D1: 1}),
    "OM1": ("LCx", 0.5, [(0.76, 0.76, 0.58), (0.86, 0.72, 0.36)], {S.OM1: 1}),
    "R-PDA": ("RCA", 1, [(0.53, 0.50, 0.09), (0.66, 0.34, 0.08)], {S.R_PDA: 1}),
}
_PLAQUE_HU = {Plaque.NON_CALCIFIED: 60, Plaque.MIXED: 200, Plaque.CALCIFIED: 900}


def normal(grid=GRID):
    """CAD-RADS 0."""
    return build(grid, CadRads("0"))


def diseased(grid=GRID):
    """CAD-RADS 4A/P2: pLAD 74 %, mRCA 55 % and pLCx 30 %, with an OM1 too small to grade."""
    lesions = [(S.P_LAD, 74, Plaque.MIXED), (S.M_RCA, 55, Plaque.NON_CALCIFIED), (S.P_LCX, 30, Plaque.CALCIFIED)]
    return build(grid, CadRads("4A", 2), lesions, {S.OM1: (Status.TOO_SMALL, "1.2 mm wide at its start")})


def occluded(grid=GRID):
    """CAD-RADS 5/P1/N: the mRCA is closed, and the dRCA behind it cannot be read."""
    return build(
        grid,
        CadRads("5", 1, ("N",)),
        [(S.M_RCA, 100, Plaque.NON_CALCIFIED)],
        {S.D_RCA: (Status.NON_DIAGNOSTIC, "too little contrast beyond the occlusion")},
        notes=("N: the dRCA is not graded.",),
    )


def partial_tree(grid=GRID):
    """CAD-RADS N: no right coronary artery was found, and the mLAD is blurred."""
    lost = dict.fromkeys((S.P_RCA, S.M_RCA, S.D_RCA, S.R_PDA), (Status.NOT_FOUND, "the right ostium was not found"))
    analysis = build(
        grid,
        CadRads("N"),
        ungraded=lost | {S.M_LAD: (Status.NON_DIAGNOSTIC, "blurred by motion")},
        notes=("N: the right ostium was not found; anomalous origin not excluded.", "N: the mLAD is not graded."),
    )
    return replace(analysis, tree=replace(analysis.tree, right_ostium_mm=None, dominance=None))


def no_tree(grid=GRID):
    """CAD-RADS N with nothing found, not even the aortic root."""
    lost = dict.fromkeys(S, (Status.NOT_FOUND, "the aortic root was not found"))
    analysis = build(grid, CadRads("N"), ungraded=lost, notes=("N: the aortic root was not found.",))
    return replace(analysis, tree=CoronaryTree(), direct_score=None, lumen_hu=None, quality=None)


def calcified(grid=GRID):
    """`diseased`, with a calcium score of 412 and a high-risk plaque in the pLAD: CAD-RADS 4A/P3/HRP."""
    base = diseased(grid)
    features = (Feature.POSITIVE_REMODELLING, Feature.SPOTTY_CALCIUM)
    lesions = (replace(base.lesions[0], features=features, remodelling_index=1.25), *base.lesions[1:])
    calcium = calcium_score(grid, [("LCx", lesions[2].position_mm, 380.2), ("LAD", lesions[0].position_mm, 31.6)])
    return replace(base, cad_rads=CadRads("4A", 3, ("HRP",)), lesions=lesions, calcium=calcium)


def treated(grid=GRID):
    """CAD-RADS N/P2/S/G: a readable stent in the pRCA, an unreadable one in the mLAD, and a graft to the dLAD."""
    unread = {S.M_LAD: (Status.NON_DIAGNOSTIC, "the stent's lumen cannot be read")}
    notes = ("N: a bypass graft was found, and grafts are not graded.",)
    base = build(grid, CadRads("N", 2, ("S", "G")), [(S.P_LAD, 90, Plaque.MIXED)], unread, notes)
    courses = {finding.segment: finding.centerline_mm for finding in base.segments}
    stents = (
        Stent((S.P_RCA,), courses[S.P_RCA][10:55], 3.6, True),
        Stent((S.M_LAD,), courses[S.M_LAD][20:70], 2.4, False),
    )
    segments = tuple(replace(each, shows_disease=each.segment in (S.P_RCA, S.M_LAD)) for each in base.segments)
    knots = np.vstack([_inside(grid, [(0.35, 0.3, 0.99), (0.6, 0.1, 0.95), (0.8, 0.04, 0.6)]), courses[S.D_LAD][30]])
    tree = replace(base.tree, grafts_mm=(evenly_spaced(CubicSpline(range(4), knots)(np.linspace(0, 3, 99)), MPR_MM),))
    why = "The heart has a stent or a graft."
    return replace(base, segments=segments, stents=stents, tree=tree, why_no_calcium=why)


BUILDERS = {
    builder.__name__: builder for builder in (normal, diseased, occluded, partial_tree, no_tree, calcified, treated)
}


def calcium_score(grid, deposits):
    """`deposits` are (artery, position, score). The aortic root has calcium too, which is left out."""
    slices = Grid.axial(*grid.bounds_mm, (3.0, 0.5, 0.5))
    hu = np.random.default_rng(0).normal(40, 18, slices.shape).astype(np.float32)
    labels = np.zeros(slices.shape, np.uint8)
    places = [(ARTERIES.index(artery) + 1, position) for artery, position, _ in deposits]
    for label, position in (*places, (LEFT_OUT, _inside(grid, _ROOT))):
        z, y, x = np.rint(slices.to_index(position)).astype(int)
        hu[z, y - 3 : y + 4, x - 3 : x + 4], labels[z, y - 3 : y + 4, x - 3 : x + 4] = 520, label
    found = tuple(Deposit(artery, position, score, 0.8 * score) for artery, position, score in deposits)
    return CalciumScore(found, Volume(hu, slices.affine), labels)


def lesion_at(segment, position_mm, percent, plaque):
    likely = max(percent - 8, 0), min(percent + 8, 100)
    return Lesion(segment, position_mm, percent, plaque, 9.0, 3.0, likely, 0.9 if percent >= 50 else 0.1)


def build(grid, cad_rads, lesions=(), ungraded=None, notes=()):
    """`lesions` are (segment, percent, plaque), worst first; `ungraded` maps a segment to (status, reason)."""
    ungraded = ungraded or {}
    lost = {segment for segment, (status, _) in ungraded.items() if status is Status.NOT_FOUND}
    vessels = tuple(vessel for vessel in _vessels(grid) if vessel.spans[0].segment not in lost)
    traced = {span.segment: vessel.centerline_mm[span.points] for vessel in vessels for span in vessel.spans}
    placed = tuple(lesion_at(segment, traced[segment][len(traced[segment]) // 2], *rest) for segment, *rest in lesions)

    def finding(segment):
        centerline = traced.get(segment, np.empty((0, 3)))
        if segment in ungraded or segment not in traced:
            status, reason = ungraded.get(segment, (Status.ABSENT, ""))
            return SegmentFinding(segment, status, centerline, reason=reason)
        worst = max((lesion.stenosis_percent for lesion in placed if lesion.segment is segment), default=0)
        volume = PlaqueVolume(0.9 * worst, 0.1 * worst, 0.4 * worst)
        return SegmentFinding(segment, Status.GRADED, centerline, worst, plaque=volume)

    return Analysis(
        cad_rads=cad_rads,
        segments=tuple(finding(segment) for segment in S),
        lesions=placed,
        tree=CoronaryTree(*_inside(grid, [_ROOT, _LEFT_OSTIUM, _RIGHT_OSTIUM]), vessels, Dominance.RIGHT),
        readings=read_vessels(vessels, placed),
        notes=notes,
        direct_score=max((lesion.stenosis_percent / 20 for lesion in placed), default=0.1),
        lumen_hu=LUMEN_HU,
        cut_short=False,
        model=MODEL,
        device="cpu",
        timings_s={"analysis": 1.0},
        quality=ImageQuality(LUMEN_HU, 27.0, 0.1 * cad_rads.has_n),
    )


def read_vessels(vessels, lesions=()):
    """Paint the vessels with their lesions into one volume, and cut a reading of each from it."""
    if not vessels:
        return ()
    points = np.concatenate([vessel.centerline_mm for vessel in vessels])
    grid = Grid.axial(points.min(axis=0) - 9, points.max(axis=0) + 9, 0.8)
    values = np.full(grid.shape, -80, np.float32)
    profiles = [_profiles(vessel, lesions) for vessel in vessels]
    for vessel, (lumen, reference, plaque_hu) in zip(vessels, profiles, strict=True):
        for i in range(vessel.spans[0].start, len(lumen), 2):
            _paint_ball(values, grid, vessel.centerline_mm[i], reference[i], plaque_hu[i])
        for i in range(vessel.spans[0].start, len(lumen), 2):
            _paint_ball(values, grid, vessel.centerline_mm[i], lumen[i], LUMEN_HU)
    volume = Volume(gaussian_filter(values, 0.5, radius=1), grid.affine)
    across = np.exp(-(((np.arange(MPR_WIDTH) - (MPR_WIDTH - 1) / 2) * MPR_MM / 3) ** 2))
    return tuple(
        VesselReading(
            vessel,
            VesselView.cut(volume, vessel.centerline_mm),
            lumen,
            reference,
            np.clip(0.03 + 1.2 * (1 - lumen / reference)[:, None] * across, 0, 1),
            Ending.TAPERS,
            curved_views(volume, vessel.centerline_mm, vessel.spans[0].start),
        )
        for vessel, (lumen, reference, _) in zip(vessels, profiles, strict=True)
    )


def _inside(grid, fractions):
    low, high = grid.bounds_mm
    return low + np.asarray(fractions) * (high - low)


def _vessels(grid):
    made = {}
    for name, (parent, leaves, waypoints, ends) in _COURSES.items():
        course, shared = _inside(grid, waypoints), np.empty((0, 3))
        if parent:
            trunk = made[parent].centerline_mm
            fork = round(leaves * (len(trunk) - 1))
            course, shared = np.vstack([trunk[fork], course]), trunk[:fork]
        arc = arc_length(course)
        own = evenly_spaced(CubicSpline(arc, course)(np.linspace(0, arc[-1], 200)), MPR_MM)
        stops = [len(shared) + round(end * len(own)) for end in ends.values()]
        spans = tuple(map(Span, ends, [len(shared), *stops], stops, strict=False))
        made[name] = Vessel(name, np.vstack([shared, own]), spans)
    return made.values()


def _profiles(vessel, lesions):
    """Lumen diameter, reference diameter and the HU of what lies between them."""
    reference = 1.6 + 2.6 * np.exp(-arc_length(vessel.centerline_mm) / 70)
    lumen, plaque_hu = reference.copy(), np.full(len(reference), LUMEN_HU)
    for lesion in lesions:
        closeness = np.exp(-((np.linalg.norm(vessel.centerline_mm - lesion.position_mm, axis=1) / 3.5) ** 4))
        lumen *= 1 - lesion.stenosis_percent / 100 * closeness
        plaque_hu[closeness > 0.05] = _PLAQUE_HU[lesion.plaque]
    return lumen, reference, plaque_hu


def _paint_ball(values, grid, centre_mm, diameter_mm, hu):
    step = grid.affine[0, 2]
    centre = (centre_mm - grid.affine[:3, 3])[::-1] / step
    window = tuple(slice(int(at) - 3, int(at) + 5) for at in centre)
    z, y, x = (np.arange(part.start, part.stop) - at for part, at in zip(window, centre, strict=True))
    distance = np.sqrt(z[:, None, None] ** 2 + y[:, None] ** 2 + x**2)
    values[window] += np.clip(diameter_mm / 2 / step - distance + 0.2, 0, 1) * (hu - values[window])
