"""The TID 1500 report, for machines and for viewers that draw its boxes on the source slices.

OHIF opens at the first group and shows each group's numbers, but never the category. So under N the summary comes
first and says so, and the patient's scores, which could pass for normal ones, stay outside the groups. It also comes
first when there is no lesion, or the report would open on a box around a healthy artery.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes

from ai_core.findings.analysis import Analysis, SegmentFinding, Status
from ai_core.findings.document import as_json
from reporting import wording
from reporting.dicom.header import Header, Series
from reporting.dicom.planes import SourcePlanes
from reporting.sr import concepts, quantities
from reporting.sr.document import MODIFIES, algorithm, coded, container, document, observer, provenance, text
from reporting.sr.groups import Group, Groups
from reporting.sr.quantities import measurements


def measurement_report(
    analysis: Analysis,
    evidence: Sequence[Dataset],
    planes: SourcePlanes,
    calcium_planes: SourcePlanes | None,
    header: Header,
) -> Dataset:
    """Every group has a box, and there is always one group: OHIF shows a black viewport otherwise."""
    findings, on_ccta = as_json(analysis), Groups(planes, header)
    groups = list(_finding_groups(analysis, findings, on_ccta))
    unboxed = measurements(quantities.AORTA, findings) + measurements(quantities.QUALITY, findings["image_quality"])
    if analysis.calcium:
        scores = findings["calcium"]["arteries"]
        if calcium_planes:
            groups += Groups(calcium_planes, header).calcium(analysis.calcium)
            scores = {artery: None if score else 0 for artery, score in scores.items()}
        unboxed += measurements(quantities.ARTERY_CALCIUM, scores)
    if analysis.cad_rads.category == "N":
        groups.insert(0, on_ccta.summary(analysis, _coverage(analysis)))
        unboxed += _scores(findings)
    else:
        summary = on_ccta.summary(analysis, _coverage(analysis) + _scores(findings))
        groups.insert(len(groups) if analysis.lesions else 0, summary)

    root = hd.sr.MeasurementReport(observer(analysis.model), concepts.PROCEDURE, groups)[0]
    imaging = root.ContentSequence[-1]
    root.ContinuityOfContent = imaging.ContinuityOfContent = "SEPARATE"
    imaging.ContentSequence = hd.sr.ContentSequence([*algorithm(analysis.model), *imaging.ContentSequence])
    evaluations = [*_category(analysis), *_remarks(analysis), *provenance(header)]
    evaluations += [_untraced_segment(finding) for finding in analysis.segments if not len(finding.centerline_mm)]
    root.ContentSequence.append(container(concepts.QUALITATIVE_EVALUATIONS, evaluations))
    if unboxed:
        root.ContentSequence.append(container(concepts.UNBOXED, [item for number in unboxed for item in number]))
    return document(root, evidence, header, Series.MEASUREMENTS)


def _finding_groups(analysis: Analysis, findings: Mapping[str, Any], groups: Groups) -> Iterator[Group]:
    yield from map(groups.lesion, count(1), analysis.lesions, findings["lesions"])
    yield from map(groups.stent, count(1), analysis.stents, findings["stents"])
    yield from map(groups.graft, count(1), analysis.tree.grafts_mm)
    for finding, values in zip(analysis.segments, findings["segments"], strict=True):
        if len(finding.centerline_mm):
            yield groups.segment(finding, analysis.lesions, values)


def _coverage(analysis: Analysis) -> list[hd.sr.Measurement]:
    percents = [finding.stenosis_percent for finding in analysis.segments if finding.stenosis_percent is not None]
    unread = sum(finding.status in (Status.NON_DIAGNOSTIC, Status.NOT_FOUND) for finding in analysis.segments)
    graded = quantities.SEGMENTS_GRADED.item(len(percents))
    if analysis.cad_rads.category == "N":
        return [quantities.SEGMENTS_UNREAD_UNDER_N.item(unread), graded]
    return [graded, quantities.SEGMENTS_UNREAD.item(unread), quantities.WORST_STENOSIS.item(max(percents, default=0))]


def _scores(findings: Mapping[str, Any]) -> list[hd.sr.Measurement]:
    return [
        *measurements(quantities.PATIENT, findings),
        *measurements(quantities.CALCIUM, findings["calcium"]),
        *measurements(quantities.PLAQUE, findings["plaque_mm3"]),
    ]


def _category(analysis: Analysis) -> Iterator[hd.sr.ContentItem]:
    cad_rads = analysis.cad_rads
    yield coded(concepts.ASSESSMENT, concepts.category(analysis))
    if cad_rads.category in concepts.STENOSIS_MODIFIERS:
        yield coded(concepts.STENOSIS_MODIFIER, concepts.STENOSIS_MODIFIERS[cad_rads.category])
    for letters in cad_rads.modifiers:
        yield coded(concepts.MODIFIER, concepts.MODIFIERS[letters])
    if cad_rads.plaque_grade:
        yield coded(concepts.PLAQUE_GRADE, concepts.PLAQUE_GRADES[cad_rads.plaque_grade])
    yield text(concepts.CAD_RADS_TEXT, cad_rads.text)
    yield text(codes.DCM.Impression, wording.impression(analysis))


def _remarks(analysis: Analysis) -> Iterator[hd.sr.ContentItem]:
    yield from (text(codes.DCM.Recommendation, advice) for advice in wording.advice(analysis))
    if analysis.tree.dominance:
        yield coded(concepts.DOMINANCE, concepts.DOMINANCES[analysis.tree.dominance])
    if analysis.quality:
        yield coded(concepts.QUALITY, concepts.RATINGS[analysis.quality.rating])
    if not analysis.calcium:
        yield text(concepts.NO_CALCIUM_SCORE, analysis.why_no_calcium)
    yield from (text(codes.DCM.Comment, note) for note in wording.notes(analysis))
    yield text(concepts.NOT_EVALUATED, wording.NOT_ASSESSED_NOTICE)


def _untraced_segment(finding: SegmentFinding) -> hd.sr.ContentItem:
    details = [
        coded(concepts.FINDING_SITE, concepts.SITES[finding.segment], MODIFIES),
        text(concepts.SEGMENT_NUMBER, f"{finding.segment:d}", MODIFIES),
        text(codes.DCM.Comment, wording.reason(finding) or wording.grade(finding), MODIFIES),
    ]
    return coded(concepts.SEGMENT_STATUS, concepts.STATUSES[finding.status], children=details)
