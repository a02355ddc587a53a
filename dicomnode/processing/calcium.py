"""Adding the calcium score to an analysis, from the first of the study's unenhanced stacks that can be scored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ai_core.errors import UnsuitableInput
from ai_core.findings.analysis import Analysis
from ai_core.geometry.volume import Volume
from dicomnode.intake.calcium import why_unsuitable
from dicomnode.intake.pixels import load_volume
from dicomnode.intake.stacks import Stack
from dicomnode.processing.analyzer import VolumeAnalyzer

_MOST_TRIED = 3


@dataclass(frozen=True)
class CalciumSource:
    used: Stack | None = None
    refused: dict[Stack, str] = field(default_factory=dict)  # with the reason


def ruled_out(candidates: Sequence[Stack]) -> dict[Stack, str]:
    """By their headers alone."""
    return {stack: flaw.message for stack in candidates if (flaw := why_unsuitable(stack))}


def worth_trying(candidates: Sequence[Stack]) -> list[Stack]:
    return [stack for stack in candidates if why_unsuitable(stack) is None][:_MOST_TRIED]


def with_calcium_score(
    analysis: Analysis, volume: Volume, candidates: Sequence[Stack], analyzer: VolumeAnalyzer
) -> tuple[Analysis, CalciumSource]:
    refused = {}
    for stack in worth_trying(candidates):
        try:
            scored = analyzer.score_calcium(analysis, volume, load_volume(stack), stack.thickness_mm)
        except UnsuitableInput as error:
            refused[stack] = "The unenhanced series cannot be read. " * (error.code != "not_scored") + error.message
        else:
            return scored, CalciumSource(stack, refused | ruled_out(candidates))
    refused |= ruled_out(candidates)
    why = next(iter(refused.values()), "The study has no unenhanced series.")
    return replace(analysis, why_no_calcium=why), CalciumSource(None, refused)
