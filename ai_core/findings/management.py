"""What CAD-RADS 2.0 recommends for each result, in a patient with stable chest pain."""

from dataclasses import dataclass

from ai_core.findings.analysis import CadRads

_MODERATE = "Risk factor modification and preventive drug therapy."
_AGGRESSIVE = "Aggressive risk factor modification and preventive drug therapy."
_ANTI_ANGINAL = "Consider anti-anginal therapy."
_REVASCULARISATION = "Consider anti-anginal therapy and revascularisation."
_TESTING = {
    "3": "Consider a functional test (CT-FFR, CT perfusion, stress test or invasive FFR).",
    "4A": "Consider invasive coronary angiography or a functional test.",
    "4B": "Invasive coronary angiography is recommended.",
    "5": "Consider invasive coronary angiography, a functional test or a viability test.",
    "N": "Additional or alternative testing may be needed.",
}


@dataclass(frozen=True)
class Advice:
    testing: str
    management: str  # empty for N without plaque


def _prevention(category: str, plaque_grade: int) -> str:
    if category in ("1", "N") and plaque_grade == 1:
        return "Consider risk factor modification and preventive drug therapy."
    return _MODERATE if plaque_grade <= 2 else _AGGRESSIVE


def advise(cad_rads: CadRads) -> Advice:
    """The standard gives no management for N, so there the plaque that was seen sets it as in category 1."""
    category, plaque_grade = cad_rads.category, cad_rads.plaque_grade
    testing = _TESTING.get(category, "None.")
    if category == "4A" and "HRP" in cad_rads.modifiers:
        testing += " High-risk plaque may favour invasive angiography."
    if category == "0":
        return Advice(testing, "Reassure. Consider causes other than atherosclerosis.")
    if category in ("1", "2", "N"):
        return Advice(testing, _prevention(category, plaque_grade) if plaque_grade else "")
    return Advice(testing, f"{_AGGRESSIVE} {_ANTI_ANGINAL if category == '3' else _REVASCULARISATION}")
