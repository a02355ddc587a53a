"""The frame that every page has: its title, the run, and the notices."""

import re
from dataclasses import dataclass

from PIL import Image

from ai_core.findings.analysis import Analysis
from reporting import wording
from reporting.dicom.identity import PRODUCT, VERSION
from reporting.pages import style
from reporting.pages.canvas import Box, Canvas, line_height, wrapped
from reporting.run import RunInfo

WIDTH = 1280
MARGIN = 24
INNER_WIDTH = WIDTH - 2 * MARGIN
BODY_HEIGHT = 1064

_BANNER_HEIGHT = 34
_BODY_TOP = 96


@dataclass(frozen=True, eq=False)
class Page:
    name: str  # safe as a file name; names sort in reading order
    title: str
    image: Image.Image  # RGB
    text: str  # every word that is drawn on it


class Sheet(Canvas):
    """A page being drawn. The caller fills `body`, which grows beyond `BODY_HEIGHT` rather than lose any text."""

    def __init__(self, title: str, analysis: Analysis | None, run: RunInfo, body_height: int = BODY_HEIGHT) -> None:
        model = analysis.model if analysis else None
        research, *notices = wording.notices(model)
        made_by = f"{PRODUCT} {VERSION}" + (f", weights {model.name} ({model.checksum[:8]})." if model else ".")
        footer = [
            (wrapped(wording.plain(paragraph), style.SMALL, INNER_WIDTH), colour)
            for paragraph, colour in (
                (wording.run_notice(run), style.CAUTION),
                (" ".join(notices), style.INK),
                (f"{run.source_note} Made by {made_by}", style.MUTED),
            )
        ]
        self.title = title
        self.body = Box(MARGIN, _BODY_TOP, INNER_WIDTH, max(body_height, BODY_HEIGHT))
        footer_height = sum(len(lines) for lines, _ in footer) * line_height(style.SMALL) + 20
        super().__init__(WIDTH, self.body.bottom + 10 + footer_height)

        self.fill(Box(0, 0, WIDTH, _BANNER_HEIGHT), style.PANEL)
        self.text(WIDTH / 2, 4, research, colour=style.CAUTION, align="centre")
        self.text(MARGIN, _BANNER_HEIGHT + 10, title, style.TITLE)
        corner = [f"Study: {analysis.cad_rads.text}"] if analysis else []
        corner += [f"Run {run.number}"] if run.number > 1 else []
        self.text(self.body.right, _BANNER_HEIGHT + 16, "  |  ".join(corner), style.LARGE, style.MUTED, "right")

        self.fill(Box(0, self.body.bottom + 10, WIDTH, footer_height), style.PANEL)
        top = self.body.bottom + 20
        for lines, colour in footer:
            top = self.lines(MARGIN, top, lines, style.SMALL, colour)

    def page(self, number: int, subject: str) -> Page:
        name = f"{number:02d}-{re.sub('[^a-z0-9]+', '-', subject.lower())}"
        return Page(name, self.title, self.image, " ".join(filter(None, self.written)))
