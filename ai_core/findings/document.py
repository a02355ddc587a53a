"""An analysis as `findings.json`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ai_core.findings.analysis import Analysis, Lesion, SegmentFinding
from ai_core.findings.calcium import ARTERIES, CalciumScore
from ai_core.findings.plaque import PlaqueVolume, Stent
from ai_core.findings.quality import ImageQuality
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import MPR_MM

NOT_ASSESSED = ("I", "E", "napkin_ring")


def rounded(value: Array | float | None, decimals: int = 2) -> Any:
    """A number or array as JSON."""
    return None if value is None else np.round(np.asarray(value, dtype=float), decimals).tolist()


def _volumes(plaque: PlaqueVolume | None) -> dict[str, int] | None:
    if plaque is None:
        return None
    parts = {name.removesuffix("_mm3"): round(value) for name, value in asdict(plaque).items()}
    return parts | {"total": parts["non_calcified"] + parts["calcified"]}


def _segment(finding: SegmentFinding) -> dict[str, Any]:
    return {
        "number": int(finding.segment),
        "name": finding.segment.label,
        "status": finding.status,
        "stenosis_percent": finding.stenosis_percent,
        "reason": finding.reason,
        "grading": finding.grading and {key: rounded(x, 3) for key, x in asdict(finding.grading).items()},
        "involved": finding.involved,
        "plaque_mm3": _volumes(finding.plaque),
        "centerline_lps_mm": rounded(finding.centerline_mm),
    }


def _lesion(lesion: Lesion) -> dict[str, Any]:
    return {
        "segment": int(lesion.segment),
        "position_lps_mm": rounded(lesion.position_mm),
        "stenosis_percent": lesion.stenosis_percent,
        "plaque": lesion.plaque,
        "length_mm": rounded(lesion.length_mm, 1),
        "minimal_diameter_mm": rounded(lesion.minimal_diameter_mm),
        "minimal_area_mm2": rounded(lesion.minimal_area_mm2),
        "reference_diameter_mm": rounded(lesion.reference_diameter_mm),
        "likely_percent": list(lesion.likely_percent),
        "obstruction_probability": rounded(lesion.obstruction_probability, 3),
        "features": list(lesion.features),
        "high_risk": lesion.high_risk,
        "remodelling_index": rounded(lesion.remodelling_index),
        "in_stent": lesion.in_stent,
    }


def _stent(stent: Stent) -> dict[str, Any]:
    return {
        "segments": list(map(int, stent.segments)),
        "position_lps_mm": rounded(stent.centerline_mm[len(stent.centerline_mm) // 2]),
        "length_mm": rounded(stent.length_mm, 1),
        "diameter_mm": rounded(stent.diameter_mm, 1),
        "readable": stent.readable,
    }


def _calcium(calcium: CalciumScore) -> dict[str, Any]:
    return {
        "arteries": {artery: calcium.of(artery) for artery in ARTERIES},
        "volume_mm3": round(calcium.volume_mm3),
        "deposits": [
            {"artery": each.artery, "position_lps_mm": rounded(each.position_mm), "agatston": rounded(each.agatston, 1)}
            for each in calcium.deposits
        ],
    }


def _quality(quality: ImageQuality) -> dict[str, Any]:
    return {
        "rating": quality.rating,
        "noise_hu": round(quality.noise_hu),
        "signal_to_noise": rounded(quality.signal_to_noise, 1),
        "unreadable_share": rounded(quality.unreadable_share),
    }


def as_json(analysis: Analysis) -> dict[str, Any]:
    """The analysis' part of `findings.json`."""
    cad_rads, tree, model, calcium = analysis.cad_rads, analysis.tree, analysis.model, analysis.calcium
    return {
        "schema": 1,
        "cad_rads": {
            "category": cad_rads.category,
            "text": cad_rads.text,
            "plaque_grade": cad_rads.plaque_grade,
            "modifiers": list(cad_rads.modifiers),
            "not_assessed": list(NOT_ASSESSED),
        },
        "obstruction_probability": rounded(analysis.obstruction_probability, 3),
        "dominance": tree.dominance,
        "agatston": calcium.agatston if calcium else None,
        "agatston_missing": None if calcium else analysis.why_no_calcium,
        "calcium": _calcium(calcium) if calcium else None,
        "segment_involvement_score": analysis.segment_involvement,
        "plaque_mm3": _volumes(analysis.plaque),
        "image_quality": _quality(analysis.quality) if analysis.quality else None,
        "notes": list(analysis.notes),
        "segments": list(map(_segment, analysis.segments)),
        "vessels": [
            {"name": each.vessel.name, "length_mm": round(len(each.vessel.own_mm) * MPR_MM), "ending": each.ending}
            for each in analysis.readings
        ],
        "lesions": list(map(_lesion, analysis.lesions)),
        "stents": list(map(_stent, analysis.stents)),
        "grafts": [{"centerline_lps_mm": rounded(course)} for course in tree.grafts_mm],
        "root_lps_mm": rounded(tree.root_mm),
        "ostia_lps_mm": {"left": rounded(tree.left_ostium_mm), "right": rounded(tree.right_ostium_mm)},
        "multi_task_score": rounded(analysis.direct_score),
        "multi_task_calcification": rounded(analysis.calcification_score),
        "aorta_hu": rounded(analysis.lumen_hu),
        "model": {"name": model.name, "checksum": model.checksum, "trained_on": model.trained_on},
        "device": analysis.device,
        "timings_s": {stage: rounded(seconds) for stage, seconds in analysis.timings_s.items()},
    }
