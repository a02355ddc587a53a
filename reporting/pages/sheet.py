"""The frame that every page has, and columns that run on from one page to the next."""

import re
from dataclasses import dataclass, field

from PIL import Image

from ai_core.findings.analysis import Analysis
from reporting import wording
from reporting.pages import style
from reporting.pages.canvas import LINE, Box, Canvas, line_height, shortened, text_width, wrapped
from reporting.pages.style import Colour
from reporting.run import RunInfo

WIDTH, HEIGHT = 1600, 1200
MARGIN = 24
INNER_WIDTH = WIDTH - 2 * MARGIN

_BANNER_HEIGHT = 34
_BODY_TOP = 92
_MOST_LINES = 4  # of each paragraph in the footer


@dataclass(frozen=True, eq=False)
class Page:
    name: str  # safe as a file name; names sort in reading order
    title: str
    image: Image.Image  # RGB
    text: str  # every word that is drawn on it
    main: bool = True  # false when it shows only branches without a lesion, a stent, a doubt or an early end


def _footer(analysis: Analysis | None, run: RunInfo) -> list[tuple[str, Colour]]:
    model = analysis.model if analysis else None
    grafts = wording.GRAFT_NOTICE if analysis and wording.is_grafted(analysis) else ""
    paragraphs = (
        (f"{grafts} {wording.run_notice(run)}", style.CAUTION),
        (" ".join([*wording.notices(model)[1:], run.source_note, wording.maker(model)]), style.MUTED),
    )
    return [
        (line, colour)
        for text, colour in paragraphs
        for line in shortened(wording.plain(text), style.SMALL, INNER_WIDTH, _MOST_LINES)
    ]


def body_box(analysis: Analysis | None, run: RunInfo) -> Box:
    """What the frame leaves free, which is the same on every page of a report."""
    return Box(MARGIN, _BODY_TOP, INNER_WIDTH, HEIGHT - _BODY_TOP - len(_footer(analysis, run)) * LINE - 24)


class Sheet(Canvas):
    """A page being drawn. The caller fills `body`."""

    def __init__(self, title: str, analysis: Analysis | None, run: RunInfo, main: bool = True) -> None:
        super().__init__(WIDTH, HEIGHT)
        self.title, self.main, self.body = title, main, body_box(analysis, run)
        self.fill(Box(0, 0, WIDTH, _BANNER_HEIGHT), style.PANEL)
        self.text(WIDTH / 2, 4, wording.RESEARCH_NOTICE, colour=style.CAUTION, align="centre")
        self.text(MARGIN, _BANNER_HEIGHT + 8, title, style.TITLE)
        corner = [f"Study: {analysis.cad_rads.text}"] if analysis else []
        corner += [f"Run {run.number}"] if run.number > 1 else []
        self.text(self.body.right, _BANNER_HEIGHT + 14, "  |  ".join(corner), style.LARGE, style.MUTED, "right")

        self.fill(Box(0, self.body.bottom + 8, WIDTH, HEIGHT), style.PANEL)
        for row, (line, colour) in enumerate(_footer(analysis, run)):
            self.text(MARGIN, self.body.bottom + 16 + row * LINE, line, style.SMALL, colour)

    def page(self, number: int, count: int) -> Page:
        self.text(self.body.right, 6, f"Page {number} of {count}", style.SMALL, style.MUTED, "right")
        name = f"{number:02d}-{re.sub('[^a-z0-9]+', '-', self.title.lower())}"
        return Page(name, self.title, self.image, " ".join(filter(None, self.written)), self.main)


@dataclass
class Column:
    """Hands out room from the top down, and goes on to another sheet when one is full.

    A copy made with `replace` shares the sheets, so columns can stand side by side.
    """

    title: str
    analysis: Analysis | None
    run: RunInfo
    left: int = MARGIN
    width: int = INNER_WIDTH
    top: int = _BODY_TOP
    index: int = 0
    sheets: list[Sheet] = field(default_factory=list)

    @property
    def sheet(self) -> Sheet:
        if self.index == len(self.sheets):
            for full in self.sheets[-1:]:
                left = MARGIN + text_width(full.title, style.TITLE) + 24
                full.text(left, _BANNER_HEIGHT + 19, "More on the next page", colour=style.CAUTION)
            self.sheets.append(Sheet(self.title + ", continued" * bool(self.index), self.analysis, self.run))
        return self.sheets[self.index]

    @property
    def room(self) -> int:
        return self.sheet.body.bottom - self.top

    def keep(self, height: int) -> None:
        """Turn the page unless this much is left of it."""
        if height > self.room and self.top > _BODY_TOP:
            self.index, self.top = self.index + 1, _BODY_TOP

    def take(self, height: int) -> Box:
        """Room on what is then `sheet`."""
        self.keep(height)
        self.top += height
        return Box(self.left, self.top - height, self.width, height)

    def write(self, text: str, size: int = style.BODY, colour: Colour = style.INK, bold: bool = False) -> None:
        for line in wrapped(text, size, self.width):
            box = self.take(line_height(size))
            self.sheet.text(box.left, box.top, line, size, colour, bold=bold)
