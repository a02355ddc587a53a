"""What the results say, in ASCII. The reports and the pages both take their sentences from here."""

import unicodedata
from collections.abc import Iterable

from ai_core.findings.analysis import Analysis, Lesion, Plaque, SegmentFinding, Status
from ai_core.findings.cad_rads import OBSTRUCTIVE_PERCENT
from ai_core.findings.management import advise
from ai_core.findings.model import ModelInfo
from ai_core.findings.plaque import LOW_ATTENUATION_HU, SPOTTY_UNDER_MM, Feature, Stent
from ai_core.findings.tree import Ending
from reporting.dicom.identity import PRODUCT, VERSION
from reporting.run import RunInfo

RESEARCH_NOTICE = "Research use only. Unverified: made by an algorithm and not checked by a physician."
SCOPE_NOTICE = "Findings outside the coronaries were not assessed."
NOT_ASSESSED = "ischaemia (I), non-atherosclerotic causes (E) and the napkin-ring sign"
NOT_ASSESSED_NOTICE = f"Not assessed: {NOT_ASSESSED}."
GRAFT_NOTICE = "Grafts are not graded, and a stenosis in a native artery may be bypassed."
HEAT_NOTICE = "Drawn only at reported lesions, so a lack of colour is no sign of health."
NOT_ANALYSED_NOTICE = "This is not a normal result. The coronary arteries were not graded: read the source images."
NOTHING_DETECTED = "no plaque or stenosis detected by the algorithm"

STATUS = {
    Status.GRADED: "graded",
    Status.NON_DIAGNOSTIC: "non-diagnostic",
    Status.TOO_SMALL: "too small",
    Status.ABSENT: "absent",
    Status.NOT_FOUND: "not found",
}
PLAQUE = {Plaque.NON_CALCIFIED: "non-calcified", Plaque.MIXED: "mixed", Plaque.CALCIFIED: "calcified"}
FEATURES = {
    Feature.LOW_ATTENUATION: f"low attenuation (under {LOW_ATTENUATION_HU} HU)",
    Feature.POSITIVE_REMODELLING: "positive remodelling",
    Feature.SPOTTY_CALCIUM: f"spotty calcium (under {SPOTTY_UNDER_MM:.0f} mm)",
}

_CATEGORIES = {
    "0": "no plaque or stenosis",
    "1": "minimal stenosis (1-24%), or plaque without stenosis",
    "2": "mild stenosis (25-49%)",
    "3": "moderate stenosis (50-69%)",
    "4A": "severe stenosis (70-99%) in one or two vessels",
    "4B": "left main stenosis of 50% or more, or 70% or more in three vessels",
    "5": "total occlusion",
    "N": "non-diagnostic: obstructive disease cannot be ruled out",
}
PLAQUE_GRADES = {1: "mild", 2: "moderate", 3: "severe", 4: "extensive"}
_MODIFIERS = {
    "N": "not every segment could be graded",
    "HRP": "high-risk plaque",
    "S": "stent",
    "G": "bypass graft",
}
_USUAL_REASONS = {
    Status.NON_DIAGNOSTIC: "could not be read",
    Status.TOO_SMALL: "not wider than 1.5 mm",
    Status.ABSENT: "not seen; normal anatomy may lack it",
    Status.NOT_FOUND: "expected, but not traced",
}
_EARLY_ENDS = {
    Ending.OCCLUDED: "at an occlusion",
    Ending.LEAVES_SCAN: "at the edge of the scan",
    Ending.BLURRED: "in artefact",
    Ending.LOST: "early",
}
_SPELLED_OUT = str.maketrans({"\u2265": ">=", "\u2264": "<=", "\u00b1": "+/-", "\u2013": "-", "\u2014": "-"})


def plain(text: str) -> str:
    """One line of ASCII, which every DICOM character set and the pages' font can hold."""
    decomposed = unicodedata.normalize("NFKD", " ".join(text.split()).translate(_SPELLED_OUT))
    return "".join(char if " " <= char <= "~" else "?" for char in decomposed if not unicodedata.combining(char))


def capitalised(text: str) -> str:
    """A name such as pLAD stays as it is."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def is_research(model: ModelInfo | None) -> bool:
    return model is None or not model.evaluated_on_patients


def is_grafted(analysis: Analysis) -> bool:
    return "G" in analysis.cad_rads.modifiers


def notices(model: ModelInfo | None) -> list[str]:
    """What every result must say, starting with `RESEARCH_NOTICE`."""
    if model is None:
        return [RESEARCH_NOTICE, SCOPE_NOTICE, "No output of the trained weights is shown."]
    evaluation = ["The weights have not been evaluated on patients."] if is_research(model) else []
    evaluation += [plain(f"Evaluated on {model.evaluated_on}.")] if model.evaluated_on else []
    return [RESEARCH_NOTICE, SCOPE_NOTICE, plain(f"Training: {model.trained_on.rstrip('.')}."), *evaluation]


def maker(model: ModelInfo | None) -> str:
    return plain(f"Made by {PRODUCT} {VERSION}" + (f", weights {model.name} ({model.checksum[:8]})." if model else "."))


def run_notice(run: RunInfo) -> str:
    """Empty for a first run."""
    if run.number == 1 and not run.replaces:
        return ""
    earlier = ", ".join(previous.sop_instance_uid for previous in run.replaces)
    return f"Run {run.number}. " + (f"Replaces the earlier result {earlier}." if earlier else "Replaces no result.")


def meaning(analysis: Analysis) -> str:
    """The category in words."""
    category = analysis.cad_rads.category
    if category == "N" and is_grafted(analysis):
        return "non-diagnostic, since the heart has bypass grafts, which are not graded"
    return NOTHING_DETECTED if category == "0" and is_research(analysis.model) else _CATEGORIES[category]


def impression(analysis: Analysis) -> str:
    return f"{analysis.cad_rads.text}: {meaning(analysis)}."


def obstructions(analysis: Analysis) -> str:
    """Where they are, worst first; empty when there is none."""
    found = [finding for finding in analysis.segments if (finding.stenosis_percent or 0) >= OBSTRUCTIVE_PERCENT]
    found.sort(key=lambda finding: -(finding.stenosis_percent or 0))
    sites = [f"{x.segment.label} {'occluded' if x.stenosis_percent == 100 else grade(x)}" for x in found]
    return f"Stenosis of {OBSTRUCTIVE_PERCENT}% or more: {', '.join(sites)}." * bool(sites)


def qualifiers(analysis: Analysis) -> list[str]:
    """The rest of the CAD-RADS string in words."""
    cad_rads, said = analysis.cad_rads, []
    if cad_rads.plaque_grade:
        amount = f"{at_least(analysis) * (cad_rads.plaque_grade < 4)}{PLAQUE_GRADES[cad_rads.plaque_grade]}"
        said.append(f"P{cad_rads.plaque_grade}: {amount} amount of plaque.")
    return said + [f"{modifier}: {_MODIFIERS[modifier]}." for modifier in cad_rads.modifiers if modifier in _MODIFIERS]


def at_least(analysis: Analysis) -> str:
    """What goes before a count or an amount that unread segments could add to."""
    return "at least " if analysis.cad_rads.has_n else ""


def notes(analysis: Analysis) -> list[str]:
    cut_short = ["The scan ends inside the heart: more slices could change this result."] if analysis.cut_short else []
    return [text for note in (*analysis.notes, *cut_short) if (text := plain(note))]


def advice(analysis: Analysis) -> list[str]:
    """None until the weights have been evaluated on patients."""
    if is_research(analysis.model):
        return []
    said = advise(analysis.cad_rads)
    return [
        f"For stable chest pain. Further testing: {said.testing}",
        *[f"Management: {said.management}"] * bool(said.management),
    ]


def grade(finding: SegmentFinding) -> str:
    """The percent stenosis, or the status of a segment that has none."""
    return STATUS[finding.status] if finding.stenosis_percent is None else f"{finding.stenosis_percent}%"


def in_doubt(finding: SegmentFinding) -> bool:
    return finding.status is Status.GRADED and bool(finding.reason)


def flagged_grade(finding: SegmentFinding) -> str:
    return grade(finding) + " (?)" * in_doubt(finding)


def caption(finding: SegmentFinding) -> str:
    """Name and grade, for a picture that has no room for the reason."""
    return f"{finding.segment.label} {flagged_grade(finding)}"


def short_caption(finding: SegmentFinding) -> str:
    """For a label among others. Beside the hatching or dashes, a segment that is too small needs only its name."""
    if finding.status is Status.GRADED:
        return caption(finding)
    return finding.segment.label + " N/D" * (finding.status is Status.NON_DIAGNOSTIC)


def reason(finding: SegmentFinding) -> str:
    """Never empty for an ungraded segment."""
    return plain(finding.reason) or _USUAL_REASONS.get(finding.status, "")


def segment_result(finding: SegmentFinding) -> str:
    result = f"{grade(finding)} stenosis" if finding.status is Status.GRADED else f"not graded, {grade(finding)}"
    return f"{result} ({why})" if (why := reason(finding)) else result


def remarks(findings: Iterable[SegmentFinding]) -> str:
    """The results that have a reason. Segments with the same one share a sentence."""
    sites: dict[str, list[str]] = {}
    for finding in filter(reason, findings):
        sites.setdefault(segment_result(finding), []).append(finding.segment.label)
    return " ".join(f"{', '.join(labels)}: {result}." for result, labels in sites.items())


def early_end(ending: Ending) -> str:
    """Empty for a vessel that was followed to its natural end."""
    return f"The trace stops {_EARLY_ENDS[ending]}: nothing beyond was read." if ending in _EARLY_ENDS else ""


def narrowing(lesion: Lesion) -> str:
    """The grade and the plaque's type. Metal hides the type in a stent."""
    degree = "occlusion" if lesion.stenosis_percent == 100 else f"{lesion.stenosis_percent}% stenosis"
    return f"{degree} in a stent" if lesion.in_stent else f"{degree}, {PLAQUE[lesion.plaque]} plaque"


def sizes(lesion: Lesion) -> list[str]:
    """An occlusion has none."""
    if lesion.stenosis_percent == 100:
        return []
    return [
        f"likely {lesion.likely_percent[0]}-{lesion.likely_percent[1]}%",
        f"{lesion.length_mm:.0f} mm long",
        f"minimal lumen {lesion.minimal_diameter_mm:.1f} mm ({lesion.minimal_area_mm2:.1f} mm2)",
        f"interpolated reference {lesion.reference_diameter_mm:.1f} mm",
    ]


def risk(lesion: Lesion) -> str:
    """Its high-risk features; empty when it has none."""
    index = f" (index {lesion.remodelling_index:.2f})" if lesion.remodelling_index else ""
    features = ", ".join(FEATURES[each] + index * (each is Feature.POSITIVE_REMODELLING) for each in lesion.features)
    return features and f"{'high-risk plaque' if lesion.high_risk else 'one high-risk feature'}: {features}"


def lesion_result(lesion: Lesion) -> str:
    return "; ".join(filter(None, [f"{lesion.segment.label}: {narrowing(lesion)}", risk(lesion), *sizes(lesion)]))


def stent_site(stent: Stent) -> str:
    return " to ".join(dict.fromkeys((stent.segments[0].label, stent.segments[-1].label)))


def stent_result(stent: Stent) -> str:
    lumen = "lumen graded" if stent.readable else "lumen not readable, so restenosis is not excluded"
    return f"{stent.length_mm:.0f} mm long, {stent.diameter_mm:.1f} mm wide; {lumen}"
