"""What the service needs from an analyzer."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from ai_core.findings.analysis import Analysis
    from ai_core.geometry.volume import Volume

Progress = Callable[[str], None]


class VolumeAnalyzer(Protocol):
    def analyze(self, volume: Volume, progress: Progress | None = None) -> Analysis: ...

    def score_calcium(
        self, analysis: Analysis, volume: Volume, unenhanced: Volume, thickness_mm: float
    ) -> Analysis: ...


def load_analyzer(
    device: Literal["auto", "cpu", "cuda"], bundle: Path | None = None, engine: Literal["onnx", "torch"] = "onnx"
) -> VolumeAnalyzer:
    from ai_core.analyzer import Analyzer  # only the process that analyses pays for the engine

    return Analyzer(device, bundle, engine) if bundle else Analyzer(device, engine=engine)
