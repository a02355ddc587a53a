"""An analysis and its source headers in, everything that goes back to the PACS out."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydicom import Dataset

from ai_core.findings.analysis import Analysis
from reporting.dicom.capture import secondary_captures
from reporting.dicom.header import Header, Series
from reporting.dicom.planes import FrameChoice, SourcePlanes
from reporting.dicom.segmentation import segmentation
from reporting.pages.not_analysed import not_analysed_page
from reporting.pages.order import build_pages
from reporting.pages.sheet import Page
from reporting.run import PreviousResult, RunInfo
from reporting.sr.measurement_report import measurement_report
from reporting.sr.text_report import text_report


@dataclass(frozen=True, eq=False)
class Results:
    objects: tuple[Dataset, ...]  # the TID 1500 SR, the text SR, a secondary capture of each page, the PDF, the SEG
    pages: tuple[Page, ...]  # in reading order

    @property
    def reference(self) -> PreviousResult:
        """What a later run lists in `RunInfo.replaces`."""
        return PreviousResult.of(self.objects[0])


def build_results(
    analysis: Analysis,
    sources: Sequence[Dataset],
    run: RunInfo,
    *,
    frames: FrameChoice | None = None,
    calcium_sources: Sequence[Dataset] = (),
) -> Results:
    """Report an analysis of `sources`: the headers of classic CT slices in any order, or of Enhanced CT.

    Where an Enhanced CT holds more than was analysed, such as other cardiac phases, `frames` names the frames used.
    `calcium_sources` are the headers of the series that `analysis.calcium` was scored on; `frames` covers them too.
    """
    ordered, unenhanced = _by_uid(sources), _by_uid(calcium_sources if analysis.calcium else ())
    planes = SourcePlanes(ordered, frames or {})
    calcium_planes = SourcePlanes(unenhanced, frames or {}) if unenhanced else None
    evidence, header = ordered + unenhanced, Header(ordered[0], run, analysis.model)
    pages = build_pages(analysis, run)
    objects = [measurement_report(analysis, evidence, planes, calcium_planes, header)]
    if run.options.text_report:
        objects.append(text_report(analysis, evidence, header))
    objects += secondary_captures(pages, header, Series.PAGES)
    if run.options.pdf:
        from reporting.dicom.encapsulated_pdf import encapsulated_pdf  # most nodes never need ReportLab

        objects.append(encapsulated_pdf(analysis, pages, evidence, header))
    if run.options.segmentation and (lumen := segmentation(analysis, planes, header)):
        objects.append(lumen)
    return Results(tuple(objects), pages)


def build_not_analysed(reason: str, source: Dataset, run: RunInfo) -> Results:
    """One page that gives the reason and no category. `source` is any header of the study."""
    pages = (not_analysed_page(reason, run),)
    return Results(tuple(secondary_captures(pages, Header(source, run, None), Series.NOT_ANALYSED)), pages)


def _by_uid(sources: Sequence[Dataset]) -> list[Dataset]:
    return sorted(sources, key=lambda source: str(source.SOPInstanceUID))
