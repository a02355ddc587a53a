"""The pages of a report, in reading order."""

from ai_core.findings.analysis import Analysis
from reporting.pages.calcium import calcium_sheets
from reporting.pages.cross_sections import section_sheets
from reporting.pages.sheet import Page
from reporting.pages.stretch import Stretch
from reporting.pages.summary import summary_sheets
from reporting.pages.vessel import vessel_sheets
from reporting.run import RunInfo


def build_pages(analysis: Analysis, run: RunInfo) -> tuple[Page, ...]:
    stretches = [Stretch.of(reading, analysis) for reading in analysis.readings if reading.vessel.spans]
    sheets = [
        *summary_sheets(analysis, run),
        *vessel_sheets(stretches, analysis, run),
        *section_sheets(stretches, analysis, run),
        *calcium_sheets(analysis, run),
    ]
    return tuple(sheet.page(number, len(sheets)) for number, sheet in enumerate(sheets, 1))
