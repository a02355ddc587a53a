"""Analyses and their results, built once for all the tests."""

from dataclasses import replace
from functools import cache

import numpy as np
from pydicom.uid import generate_uid

from ai_core.findings.analysis import CadRads, Plaque, SegmentFinding, Status
from ai_core.findings.segments import Segment as S
from ai_core.findings.tree import Span, Vessel
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Grid
from reporting import ResultOptions, build_not_analysed, build_results
from reporting.dicom.header import Series
from reporting.dicom.planes import SourcePlanes
from tests.reporting import sources
from tests.support import analyses

# Few and thick slices, for tests that need many sets of headers.
COARSE = Grid.axial(*analyses.GRID.bounds_mm, (30, 2, 2))
CALCIUM_GRID = Grid.axial(*analyses.GRID.bounds_mm, (3, 0.5, 0.5))
EVERYTHING = ResultOptions(pdf=True, segmentation=True)


@cache
def analysis(name):
    return crowded() if name == "crowded" else analyses.BUILDERS[name]()


def headers(kind="classic"):
    return _headers(kind)


def calcium_headers(kind="classic"):
    return _calcium_headers(kind)


def results(name, kind="classic"):
    return _results(name, kind, sources.RUN.options)


def all_results(name, kind="classic"):
    """With the PDF and the segmentation."""
    return _results(name, kind, EVERYTHING)


def every_kind(headers, run=sources.RUN):
    """An object of each kind, as a receiver reads it, for the least analysis that gives them all."""
    middle = SourcePlanes(headers, {}).middle()
    course = middle.to_lps(middle.size / 2) + np.arange(30)[:, None] * MPR_MM * middle.directions[0]
    vessels = (Vessel("LAD", course, (Span(S.LM, 0, len(course)),)),)
    base = analysis("no_tree")
    segments = tuple(SegmentFinding(S.LM, Status.GRADED, course, 0) if x.segment is S.LM else x for x in base.segments)
    traced = replace(
        base,
        segments=segments,
        tree=replace(base.tree, root_mm=course[0], left_ostium_mm=course[0], vessels=vessels),
        readings=analyses.read_vessels(vessels),
        lumen_hu=analyses.LUMEN_HU,
    )
    made = build_results(traced, headers, replace(run, options=EVERYTHING)).objects
    made += build_not_analysed("Slices are 2.5 mm thick.", headers[0], run).objects
    by_series = {each.SeriesNumber: each for each in made}
    assert len(by_series) == len(Series)
    return [sources.reread(each) for each in by_series.values()]


@cache
def _headers(kind):
    return getattr(sources, kind)()


@cache
def _calcium_headers(kind):
    return getattr(sources, kind)(CALCIUM_GRID, SeriesInstanceUID=generate_uid(), SeriesNumber=3)


@cache
def _results(name, kind, options):
    run = replace(sources.RUN, options=options)
    return build_results(analysis(name), headers(kind), run, calcium_sources=calcium_headers(kind))


def crowded():
    """The most a report must hold: 12 vessels of 5 to 220 mm, many lesions, and long notes and reasons."""
    turn = np.arange(round(220 / MPR_MM)) * MPR_MM / 36
    trunk = np.column_stack([15 + 35 * np.cos(turn), -20 + 35 * np.sin(turn), -85 - 8.4 * turn])
    vessels = [
        Vessel(
            "LAD",
            trunk,
            tuple(map(Span, (S.LM, S.P_LAD, S.M_LAD, S.D_LAD), (0, 9, 60, 300), (9, 60, 300, 629), strict=False)),
        )
    ]
    branches = [(S.P_LCX, S.D_LCX), (S.P_RCA, S.M_RCA, S.D_RCA)]
    branches += [(x,) for x in (S.R_PDA, S.D1, S.D2, S.OM1, S.OM2, S.L_PDA, S.R_PLB, S.RAMUS, S.L_PLB)]
    for i, segments in enumerate(branches):
        fork, count = 30 + 50 * i, 15 if segments == (S.L_PLB,) else 60
        outward = np.array([np.cos(turn[fork]), np.sin(turn[fork]), 0]) * (-1) ** i
        centerline = np.vstack([trunk[:fork], trunk[fork] + np.arange(count)[:, None] * MPR_MM * outward])
        bounds = np.linspace(fork, fork + count, len(segments) + 1).astype(int).tolist()
        name = segments[0].territory if len(segments) > 1 else segments[0].label
        vessels.append(Vessel(name, centerline, tuple(map(Span, segments, bounds, bounds[1:], strict=False))))

    places = [(S.P_LAD, 20), (S.LM, 4), (S.P_LAD, 35), (S.P_LAD, 50), (S.M_LAD, 100), (S.M_LAD, 200)]
    lesions = [analyses.lesion_at(s, trunk[at], 90 - 12 * i, list(Plaque)[i % 3]) for i, (s, at) in enumerate(places)]
    lesions.append(analyses.lesion_at(S.L_PLB, vessels[-1].centerline_mm[-8], 0, Plaque.CALCIFIED))
    blurred = "blurred by motion over most of its length, and a narrowing of 50% or more is not excluded"
    segments = {}
    for vessel in vessels:
        for span in vessel.spans:
            worst = max((x.stenosis_percent for x in lesions if x.segment is span.segment), default=0)
            doubt = "the graders disagree across 50%" if span.segment is S.M_LAD else ""
            unread = span.segment in (S.D_LAD, S.P_RCA, S.M_RCA, S.D_RCA, S.D2)
            verdict = (None, blurred) if unread else (worst, doubt)
            status = Status.NON_DIAGNOSTIC if unread else Status.GRADED
            segments[span.segment] = SegmentFinding(span.segment, status, vessel.centerline_mm[span.points], *verdict)
    base = analysis("normal")
    return replace(
        base,
        cad_rads=CadRads("4B", 4, ("N", "HRP", "S", "G")),
        segments=tuple(segments[segment] for segment in S),
        lesions=tuple(lesions),
        tree=replace(base.tree, vessels=tuple(vessels), left_ostium_mm=trunk[0], right_ostium_mm=None),
        readings=analyses.read_vessels(vessels, lesions),
        notes=tuple(f"N: the {x.label} is {blurred}, so the category may be too low." for x in list(S)[:5]),
        cut_short=True,
    )
