"""The bundles that a node has been given, and the one that it uses."""

from functools import partial
from hashlib import sha256
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ai_core.errors import PassingFault, UnsuitableInput
from ai_core.models.bundle import BUNDLED, FILES, MANIFEST, Bundle
from dicomnode.files import write_durably
from dicomnode.processing.analyzer import Progress, VolumeAnalyzer, load_analyzer

if TYPE_CHECKING:
    from ai_core.findings.analysis import Analysis
    from ai_core.geometry.volume import Volume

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
        return self.folder(self._pointer.read_text().strip() if self._pointer.exists() else BUNDLED_ID)

    def folder(self, name: str) -> Path:
        return BUNDLED if name == BUNDLED_ID else self._folder / name

    def checked(self, name: str, engine: str, device: str = "cpu") -> Bundle:
        """By its id or its folder, once its networks have run."""
        from ai_core.models.check import check

        return check(self.folders().get(name, Path(name)), device, engine)

    def activate(self, bundle: Bundle) -> None:
        write_durably(self._pointer, self.add(bundle).encode())

    def add(self, bundle: Bundle) -> str:
        """Returns its id."""
        name = BUNDLED_ID
        if not bundle.folder.samefile(BUNDLED):
            name = sha256((bundle.folder / MANIFEST).read_bytes()).hexdigest()[:12]
            for file in filterfalse(bundle.manifest.lacks, (*FILES, MANIFEST)):
                write_durably(self._folder / name / file, (bundle.folder / file).read_bytes())
        return name


class ActiveAnalyzer:
    """Follows `models activate` without a restart, unless it is pinned to one bundle.

    A damaged bundle is the node's fault, never the study's.
    """

    def __init__(
        self,
        device: Literal["auto", "cpu", "cuda"],
        data_dir: Path,
        pinned: Path | None = None,
        engine: Literal["onnx", "torch"] = "onnx",
    ) -> None:
        self._load, self._store, self._pinned = (
            partial(load_analyzer, device, engine=engine),
            ModelStore(data_dir),
            pinned,
        )
        self._folder = pinned or self._store.active
        self._analyzer: VolumeAnalyzer = self._reload(pinned) if pinned else self._load(self._folder)

    def analyze(self, volume: Volume, progress: Progress | None = None) -> Analysis:
        if (folder := self._pinned or self._store.active) != self._folder:
            self._analyzer, self._folder = self._reload(folder), folder
        return self._analyzer.analyze(volume, progress)

    def score_calcium(self, analysis: Analysis, volume: Volume, unenhanced: Volume, thickness_mm: float) -> Analysis:
        return self._analyzer.score_calcium(analysis, volume, unenhanced, thickness_mm)

    def _reload(self, folder: Path) -> VolumeAnalyzer:
        try:
            return self._load(folder)
        except UnsuitableInput as error:
            raise PassingFault(error.code, "The model bundle cannot be used: run `models check`.") from error
