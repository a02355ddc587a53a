"""Analysing the candidate stacks in turn until one can be read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter

from ai_core.errors import UnsuitableInput
from ai_core.findings.analysis import Analysis, Status
from ai_core.findings.cad_rads import with_unread
from dicomnode.intake.calcium import calcium_candidates
from dicomnode.intake.hints import is_other_body_part
from dicomnode.intake.pixels import is_lossy, load_volume
from dicomnode.intake.selection import Rejection
from dicomnode.intake.stacks import Stack
from dicomnode.processing.analyzer import Progress, VolumeAnalyzer
from dicomnode.processing.calcium import CalciumSource, with_calcium_score

MAX_ANALYSES = 3
KEY_JOINT = "+"
_OBSTRUCTIVE = ("3", "4A", "4B", "5")


@dataclass(frozen=True)
class Attempt:
    stack: Stack
    analysis: Analysis
    calcium: CalciumSource

    @property
    def key(self) -> str:
        """Of the images that the result rests on."""
        return KEY_JOINT.join(stack.key for stack in (self.stack, self.calcium.used) if stack)

    @property
    def readable(self) -> bool:
        return not self.analysis.cad_rads.has_n

    @property
    def obstruction(self) -> int:
        """0 without a stenosis of 50 % or more, and from there rising with the category."""
        category = self.analysis.cad_rads.category
        return _OBSTRUCTIVE.index(category) + 1 if category in _OBSTRUCTIVE else 0

    @property
    def incomplete(self) -> bool:
        """Whether it has an N that more slices could remove."""
        return self.analysis.cad_rads.has_n and (self.stack.has_gap or self.analysis.cut_short)

    @property
    def readability(self) -> tuple[bool, int]:
        return self.readable, sum(finding.status is Status.GRADED for finding in self.analysis.segments)


@dataclass
class Attempts:
    analysed: list[Attempt] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    decoding_s: float = 0.0

    @property
    def best(self) -> Attempt | None:
        """The most readable, except that a second look never lowers a stenosis of 50 % or more."""
        return max(self.analysed, key=lambda attempt: (attempt.obstruction, attempt.readability), default=None)


def analyse_in_turn(
    candidates: Sequence[Stack], analyzer: VolumeAnalyzer, progress: Progress, stacks: Sequence[Stack] = ()
) -> Attempts:
    """Stops at the first result without N, as a category or as a modifier. A calcium scan is sought in `stacks`."""
    attempts = Attempts()
    for stack in candidates:
        try:
            progress("decoding the slices")
            started = perf_counter()
            volume = load_volume(stack.longest_part)
            attempts.decoding_s += perf_counter() - started
            analysis = analyzer.analyze(volume, progress)
            if analysis.lumen_hu is None and is_other_body_part(stack.header, stack.gated):
                raise UnsuitableInput("no_heart", "Another body part was scanned, and no aortic root was found.")
            unenhanced = calcium_candidates(stacks, stack)
            analysis, calcium = with_calcium_score(analysis, volume, unenhanced, analyzer)
            del volume  # before the next one is loaded
        except UnsuitableInput as error:
            bare = UnsuitableInput(error.code, error.message)  # the traceback would keep the volume alive
            attempts.rejections.append(Rejection.of(stack, bare))
            continue
        attempts.analysed.append(Attempt(stack, _with_caveats(analysis, stack), calcium))
        if attempts.analysed[-1].readable or len(attempts.analysed) == MAX_ANALYSES:
            break
    return attempts


def _with_caveats(analysis: Analysis, stack: Stack) -> Analysis:
    """Add what only the files show. Nothing is known of what lies in a gap, so it always gives N."""
    cad_rads, notes = analysis.cad_rads, analysis.notes
    if stack.has_gap:
        read = f"{stack.longest_part.length_mm:.0f} of its {stack.length_mm:.0f} mm"
        notes = (f"N: slices are missing from the series, and only {read} were analysed.", *notes)
        cad_rads = with_unread(cad_rads)
    if is_lossy(stack):
        notes = (*notes, "The source images were compressed with loss.")
    return replace(analysis, cad_rads=cad_rads, notes=notes)
