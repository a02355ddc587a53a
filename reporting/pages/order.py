"""The pages of a report, in reading order."""

from ai_core.findings.analysis import Analysis
from reporting.pages.sheet import Page
from reporting.pages.summary import summary_page
from reporting.pages.vessel import vessel_pages
from reporting.run import RunInfo


def build_pages(analysis: Analysis, run: RunInfo) -> tuple[Page, ...]:
    return summary_page(analysis, run), *vessel_pages(analysis, run)
