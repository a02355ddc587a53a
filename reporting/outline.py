"""What a report says of the whole heart, and in which order. The text SR, the PDF and the summary page share it."""

from typing import NamedTuple

from ai_core.findings.analysis import Analysis, Status
from ai_core.findings.calcium import ARTERIES
from ai_core.findings.segments import Segment
from reporting import wording
from reporting.run import RunInfo

_GRADED = "in the graded segments"


class Fact(NamedTuple):
    """A page prints the value large, with the detail under it."""

    label: str
    value: str
    detail: str = ""
    warns: bool = False

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.value and f"{wording.capitalised(self.value)}.", self.detail]))


class Section(NamedTuple):
    title: str
    entries: list[tuple[str, str]]  # label and text


def calcium(analysis: Analysis) -> Fact:
    label, score = "Agatston calcium score", analysis.calcium
    if score is None:
        return Fact(label, "not scored", wording.plain(analysis.why_no_calcium))
    arteries = ", ".join(f"{artery} {score.of(artery)}" for artery in ARTERIES)
    detail = f"{arteries}. Volume {score.volume_mm3:.0f} mm3."
    return Fact(label, _amount(analysis, score.agatston, within="along the traced arteries"), detail)


def _involvement(analysis: Analysis) -> Fact:
    label, count = "Segment involvement score", analysis.segment_involvement
    if not count and not _any_graded(analysis):
        return Fact(label, "not known")
    unread = sum(finding.status in (Status.NON_DIAGNOSTIC, Status.NOT_FOUND) for finding in analysis.segments)
    return Fact(label, _amount(analysis, count), f"Segments not read: {unread}." * bool(unread))


def _plaque(analysis: Analysis) -> Fact:
    label, volume = "Plaque volume", analysis.plaque
    if volume is None:
        return Fact(label, "not measured")
    soft, hard = round(volume.non_calcified_mm3), round(volume.calcified_mm3)
    kinds = f"Calcified {hard} mm3, non-calcified {soft} mm3 ({volume.low_attenuation_mm3:.0f} mm3 low attenuation)"
    detail = f"{kinds}, {_GRADED}{' outside stents' * bool(analysis.stents)}."
    return Fact(label, _amount(analysis, soft + hard, " mm3"), detail * bool(soft + hard or analysis.stents))


def _amount(analysis: Analysis, amount: int, unit: str = "", within: str = _GRADED) -> str:
    """Under an N, what was not read could add to it."""
    if analysis.cad_rads.has_n and not amount:
        return f"0 {within}"
    return f"{wording.at_least(analysis)}{amount}{unit}"


def _any_graded(analysis: Analysis) -> bool:
    return any(finding.status is Status.GRADED for finding in analysis.segments)


def _high_risk(analysis: Analysis) -> Fact:
    found = [f"{x.segment.label} (lesion {number})" for number, x in enumerate(analysis.lesions, 1) if x.high_risk]
    return _detected("High-risk plaque", analysis, len(found), f"In {', '.join(found)}.")


def _stents(analysis: Analysis) -> Fact:
    sites = [wording.stent_site(stent) + " (not readable)" * (not stent.readable) for stent in analysis.stents]
    return _detected("Stents", analysis, len(sites), f"In {', '.join(sites)}.")


def _grafts(analysis: Analysis) -> Fact:
    if wording.is_grafted(analysis):  # one that is occluded or leaves the scan is not seen, so there is no count
        return Fact("Bypass grafts", "present", wording.GRAFT_NOTICE, warns=True)
    return Fact("Bypass grafts", "not assessed" if analysis.tree.root_mm is None else "none detected")


def _detected(label: str, analysis: Analysis, count: int, where: str) -> Fact:
    if count:
        return Fact(label, f"{count} detected", where, warns=True)
    if not _any_graded(analysis):
        return Fact(label, "not assessed")
    return Fact(label, f"none {_GRADED}" if analysis.cad_rads.has_n else "none detected")


def _quality(analysis: Analysis) -> Fact:
    label, quality = "Image quality", analysis.quality
    if quality is None:
        return Fact(label, "not measured")
    detail = f"Aorta {quality.aorta_hu:.0f} HU, noise {quality.noise_hu:.0f} HU."
    if percent := round(100 * quality.unreadable_share):
        detail += f" Main segments {percent}% unreadable."
    return Fact(label, quality.rating, detail)


def amounts(analysis: Analysis) -> list[Fact]:
    """How much disease there is."""
    return [calcium(analysis), _involvement(analysis), _plaque(analysis)]


def circumstances(analysis: Analysis, run: RunInfo) -> list[Fact]:
    """What else a reader states of the heart and the scan."""
    series = [Fact("Series and phase", "", note)] if (note := wording.plain(run.source_note)) else []
    dominance = Fact("Coronary dominance", analysis.tree.dominance or "not determined")
    return [_high_risk(analysis), _stents(analysis), _grafts(analysis), dominance, _quality(analysis), *series]


def second_opinion(analysis: Analysis) -> list[Fact]:
    """None for category N, where a number would pass for a grade."""
    if analysis.direct_score is None or analysis.cad_rads.category == "N":
        return []
    caveat = "It leaves out what could not be read." * analysis.cad_rads.has_n
    return [Fact("Multi-task network's own score", f"{analysis.direct_score:.1f} on the 0-5 scale", caveat)]


def not_assessed() -> Fact:
    return Fact("Not assessed", "", f"{wording.capitalised(wording.NOT_ASSESSED)}.")


def segment_heading(segment: Segment) -> str:
    return f"{segment.label} (segment {segment:d})"


def sections(analysis: Analysis, run: RunInfo) -> list[Section]:
    """The whole report. A section with nothing to say is left out."""
    comments = [wording.obstructions(analysis), " ".join(wording.qualifiers(analysis)), *wording.notes(analysis)]
    facts = [*amounts(analysis), *circumstances(analysis, run), *second_opinion(analysis)]
    notices = [("Notice", notice) for notice in wording.notices(analysis.model)]
    lesions = [(f"Lesion {number}", wording.lesion_result(x)) for number, x in enumerate(analysis.lesions, 1)]
    stents = [
        (f"Stent {n}", f"{wording.stent_site(x)}: {wording.stent_result(x)}") for n, x in enumerate(analysis.stents, 1)
    ]
    parts = {
        "Impressions": [("Impression", wording.impression(analysis)), *(("Comment", said) for said in comments)],
        "Notices": [*notices, ("Run", wording.run_notice(run))],
        "Summary": [(fact.label, fact.text) for fact in facts],
        "Findings": [*lesions, *stents],
        "Segments": [(segment_heading(x.segment), wording.segment_result(x)) for x in analysis.segments],
        "Limitations": [(not_assessed().label, not_assessed().text)],
        "Recommendations": [("Recommendation", said) for said in wording.advice(analysis)],
    }
    return [Section(title, said) for title, entries in parts.items() if (said := [x for x in entries if x[1]])]
