"""Compares `findings.json` with a simulated study's `truth.json`. N on these readable scans is always an error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ai_core.findings.cad_rads import GRADED_FROM_MM
from ai_core.geometry.volume import Volume

_OSTIUM_WITHIN_MM = 4.0
_LEAST_TOLERANCE_MM = 0.75  # a traced point is on an artery within its radius, or within this of a thinner one


@dataclass(frozen=True)
class CaseScore:
    true_category: int
    category: int | None  # None for N
    both_ostia: bool
    dominance_right: bool
    overlap: float  # the Rotterdam OV measure, over arteries of 1.5 mm or more
    error_mm: float  # mean distance from the true centerline, where the traced one is on an artery
    off_artery: float  # share of the traced length
    labels_right: float  # share of the traced length that is on an artery

    @property
    def right_side_of_50(self) -> bool:
        return self.category is not None and (self.category >= 3) == (self.true_category >= 3)


def _numbered_points(segments: list[dict[str, Any]]) -> np.ndarray:
    rows = [[*point, segment.get("number", 0)] for segment in segments for point in segment["centerline_lps_mm"]]
    return np.reshape(rows, (-1, 4))


def _tree_scores(
    findings: dict[str, Any], truth: dict[str, Any], mask: Volume | None
) -> tuple[float, float, float, float]:
    arteries = truth["segments"] + truth["unnamed_branches"]
    true, traced = _numbered_points(arteries), _numbered_points(findings["segments"])
    if not len(traced):
        return 0.0, np.nan, np.nan, np.nan
    diameter, enhanced = (np.concatenate([a[key] for a in arteries]) for key in ("healthy_diameter_mm", "enhanced"))
    tolerance = np.maximum(diameter / 2, _LEAST_TOLERANCE_MM)
    wanted = (diameter >= GRADED_FROM_MM) & enhanced & (true[:, 3] > 0)
    found = (KDTree(traced[:, :3]).query(true[:, :3])[0] <= tolerance)[wanted]
    distance, nearest = KDTree(true[:, :3]).query(traced[:, :3])
    on = distance <= tolerance[nearest]
    off = ~on & (mask.sample(traced[:, :3], 0.0) < 0.5) if mask else ~on
    agreed = found.sum() + (on & wanted[nearest]).sum()
    overlap = agreed / (agreed + (~found).sum() + off.sum())
    labels_right = (true[nearest, 3] == traced[:, 3])[on].mean()
    return float(overlap), float(distance[on].mean()), float(off.sum() / max((on | off).sum(), 1)), float(labels_right)


def score_case(findings: dict[str, Any], truth: dict[str, Any], mask: Volume | None = None) -> CaseScore:
    """Strays into `mask` do not count."""
    category = findings["cad_rads"]["category"]
    true_ostia = KDTree(truth["ostia_lps_mm"])
    return CaseScore(
        truth["category"],
        None if category == "N" else int(category[0]),
        all(
            at is not None and true_ostia.query(at)[0] <= _OSTIUM_WITHIN_MM for at in findings["ostia_lps_mm"].values()
        ),
        findings["dominance"] == truth["dominance"],
        *_tree_scores(findings, truth, mask),
    )


def count(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}"


def summarise(scores: Sequence[CaseScore]) -> dict[str, str]:
    """The cohort's figures, by name. Figures of the tree are means over the cases."""

    def percent(values: list[float]) -> str:
        return f"{100 * np.nanmean(values):.1f} %"

    severe = [score for score in scores if score.true_category >= 4]
    return {
        "Right side of 50 %": count([s.right_side_of_50 for s in scores]),
        "Sensitivity": count([s.right_side_of_50 for s in scores if s.true_category >= 3]),
        "Specificity": count([s.right_side_of_50 for s in scores if s.true_category < 3]),
        "Exact category": count([s.category == s.true_category for s in scores]),
        "Category N": count([s.category is None for s in scores]),
        "Category 4-5 reported as 0-2": count([s.category is not None and s.category < 3 for s in severe]),
        "Occlusions reported as 5": count([s.category == 5 for s in scores if s.true_category == 5]),
        "Others reported as 5": count([s.category == 5 for s in scores if s.true_category < 5]),
        "Both ostia": count([s.both_ostia for s in scores]),
        "Dominance": count([s.dominance_right for s in scores]),
        "Centerline overlap": percent([s.overlap for s in scores]),
        "Centerline error": f"{np.nanmean([s.error_mm for s in scores]):.2f} mm",
        "Length off any artery": percent([s.off_artery for s in scores]),
        "Length with the right label": percent([s.labels_right for s in scores]),
    }
