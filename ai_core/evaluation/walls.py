"""Compares stents, grafts, plaque and the calcium score with a simulated study's `truth.json`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ai_core.evaluation.scoring import count
from ai_core.findings.analysis import Analysis
from ai_core.findings.cad_rads import OBSTRUCTIVE_PERCENT
from ai_core.findings.plaque import LOW_ATTENUATION_FROM_MM2, POSITIVE_REMODELLING_FROM
from ai_core.geometry.mpr import MPR_MM

_ON_IT_MM = 3.0
_AGATSTON_WITHIN = 0.05


@dataclass(frozen=True)
class WallScore:
    """Each pair is what is true, and what was reported."""

    stent: tuple[bool, bool]  # a true one counts as reported only in its place
    graft: tuple[bool, bool]  # likewise
    unread_stents: list[bool]
    restenosis_looks_normal: bool | None  # None without one of 50 % or more
    high_risk: list[tuple[bool, bool]]  # for each reported lesion
    plaque_mm3: tuple[float, float] | None  # None under an N
    agatston: tuple[float, float | None] | None  # None without a calcium scan, and with a true stent or graft


def _found(true: Any, reported: list[Any]) -> tuple[bool, bool]:
    if not len(true):
        return False, bool(reported)
    return True, any(np.median(KDTree(true).query(line)[0]) < _ON_IT_MM for line in reported)


def score_walls(analysis: Analysis, truth: dict[str, Any]) -> WallScore:
    arteries = truth["segments"] + truth["unnamed_branches"]
    points, stented, percent = (
        np.concatenate([a[key] for a in arteries])
        for key in ("centerline_lps_mm", "in_stent", "stenosis_percent_along")
    )
    wall = {key: np.concatenate([a["wall"][key] for a in arteries]) for key in arteries[0]["wall"]}
    features = np.array(
        [
            wall["low_attenuation_mm2"] > LOW_ATTENUATION_FROM_MM2,
            wall["remodelling"] > POSITIVE_REMODELLING_FROM,
            wall["spotty"] > 0,
        ]
    )
    high_risk = []
    for lesion in analysis.lesions:
        near = np.linalg.norm(points - lesion.position_mm, axis=1) < max(lesion.length_mm / 2, _ON_IT_MM)
        high_risk.append((bool(features[:, near & ~stented].any(axis=1).sum() >= 2), lesion.high_risk))
    plaque_mm3 = float((wall["non_calcified_mm2"] + wall["calcified_mm2"])[~stented].sum()) * MPR_MM
    grafts = [point for graft in truth["grafts"] for point in graft["centerline_lps_mm"]]
    scored = sum(deposit.agatston for deposit in analysis.calcium.deposits) if analysis.calcium else None
    return WallScore(
        _found(points[stented], [stent.centerline_mm for stent in analysis.stents]),
        _found(grafts, list(analysis.tree.grafts_mm)),
        [not stent.readable for stent in analysis.stents],
        analysis.cad_rads.category < "3" if (percent[stented] >= OBSTRUCTIVE_PERCENT).any() else None,
        high_risk,
        (plaque_mm3, analysis.plaque.total_mm3) if analysis.plaque and not analysis.cad_rads.has_n else None,
        (truth["agatston"], scored) if "agatston" in truth and not (grafts or stented.any()) else None,
    )


def summarise_walls(scores: Sequence[WallScore]) -> dict[str, str]:
    """A calcium score that was withheld counts as wrong."""
    lesions = [pair for score in scores for pair in score.high_risk]
    calcium = [score.agatston for score in scores if score.agatston]
    close = [given is not None and abs(given - true) <= _AGATSTON_WITHIN * true for true, given in calcium]
    counts = {
        "Stented hearts found": [s.stent[1] for s in scores if s.stent[0]],
        "Others given a stent": [s.stent[1] for s in scores if not s.stent[0]],
        "Stents called unreadable": [unread for s in scores for unread in s.unread_stents],
        "Restenosis of 50 % or more reported as 0-2": [
            s.restenosis_looks_normal for s in scores if s.restenosis_looks_normal is not None
        ],
        "Grafted hearts found": [s.graft[1] for s in scores if s.graft[0]],
        "Others given a graft": [s.graft[1] for s in scores if not s.graft[0]],
        "High-risk lesions called so": [given for true, given in lesions if true],
        "Other lesions called high-risk": [given for true, given in lesions if not true],
        "Agatston within 5 %": close,
        "Agatston within 5 %, where above 0": [hit for hit, (true, _) in zip(close, calcium, strict=True) if true],
        "Agatston withheld": [given is None for _, given in calcium],
    }
    figures = {name: count(hits) for name, hits in counts.items() if hits}
    if ratios := [given / true for true, given in filter(None, (s.plaque_mm3 for s in scores)) if true]:
        figures["Plaque volume over the true one, quartiles"] = ", ".join(
            f"{x:.2f}" for x in np.percentile(ratios, [25, 50, 75])
        )
    return figures
