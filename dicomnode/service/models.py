"""The bundles that a node has been given, and the one that it uses."""

from hashlib import sha256
from itertools import filterfalse
from pathlib import Path
from typing import Literal

from ai_core.errors import PassingFault, UnsuitableInput
from ai_core.findings.analysis import Analysis
from ai_core.geometry.volume import Volume
from ai_core.models.bundle import BUNDLED, FILES, MANIFEST, Bundle
from dicomnode.files import write_durably
from dicomnode.processing.analyzer import Progress, VolumeAnalyzer, load_analyzer

BUNDLED_ID = "bundled"


class ModelStore:
    """Each bundle is copied in under a hash of its manifest, so that it never changes under a running node."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "models"
        self._pointer = self._folder / "active"

    def folders(self) -> dict[str, Path]:
        """By id."""
        return {BUNDLED_ID: BUNDLED} | {
            each.parent.name: each.parent for each in sorted(self._folder.glob(f"*/{MANIFEST}"))
        }

    @property
    def active(self) -> Path:
        name = self._pointer.read_text().strip() if self._pointer.exists() else BUNDLED_ID
        return BUNDLED if name == BUNDLED_ID else self._folder / name

    def activate(self, bundle: Bundle) -> None:
        name = BUNDLED_ID
        if not bundle.folder.samefile(BUNDLED):
            name = sha256((bundle.folder / MANIFEST).read_bytes()).hexdigest()[:12]
            for file in filterfalse(bundle.manifest.lacks, (*FILES, MANIFEST)):
                write_durably(self._folder / name / file, (bundle.folder / file).read_bytes())
        write_durably(self._pointer, name.encode())


class ActiveAnalyzer:
    """Follows `models activate` without a restart. A damaged bundle is the node's fault, never the study's."""

    def __init__(self, device: Literal["auto", "cpu", "cuda"], data_dir: Path) -> None:
        self._device, self._store = device, ModelStore(data_dir)
        self._folder = self._store.active
        self._analyzer: VolumeAnalyzer = load_analyzer(device, self._folder)

    def analyze(self, volume: Volume, progress: Progress | None = None) -> Analysis:
        if (folder := self._store.active) != self._folder:
            try:
                self._analyzer, self._folder = load_analyzer(self._device, folder), folder
            except UnsuitableInput as error:
                raise PassingFault(error.code, "The active model bundle cannot be used: run `models check`.") from error
        return self._analyzer.analyze(volume, progress)

    def score_calcium(self, analysis: Analysis, volume: Volume, unenhanced: Volume, thickness_mm: float) -> Analysis:
        return self._analyzer.score_calcium(analysis, volume, unenhanced, thickness_mm)
