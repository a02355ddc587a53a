"""A model bundle: a folder with each network as ONNX and as safetensors, and a manifest that describes them."""

import json
import shutil
from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from ai_core.errors import UnsuitableInput
from ai_core.findings.model import ModelInfo
from ai_core.models.settings import Calibration, MultiTask, Preprocessing, Stored

BUNDLED = Path(__file__).with_name("bundled")
MANIFEST = "manifest.json"
FORMAT = 4  # in 1 the vessel network gives no radius; 1 and 2 have none of the manifest's optional keys
_WALL_FROM = 4  # the first format with a wall network
_SETTINGS = {"preprocessing", "calibration", "multi_task"}
_KINDS = ("onnx", "safetensors")
_ASCII = r"^[ -~]+$"


class Network(StrEnum):
    VESSELS = "vessels"
    PROFILE = "profile"
    CONVMIXER = "convmixer"
    MULTI_TASK = "multi_task"
    WALL = "wall"


FILES = tuple(sorted(f"{network}.{kind}" for network in Network for kind in _KINDS))


class Score(Stored):
    """The headline figures of one evaluation."""

    on: Annotated[str, Field(pattern=_ASCII)]
    studies: int
    figures: dict[str, float | None]
    on_patients: bool = False  # real ones, and enough of them


class Manifest(Stored):
    format: Annotated[int, Field(ge=1)] = FORMAT
    name: Annotated[str, Field(pattern=_ASCII, max_length=32)]
    trained_on: Annotated[str, Field(pattern=_ASCII)]
    evaluated_on_patients: bool = False
    recipe: dict[str, int] = Field(default_factory=dict)
    sha256: dict[str, str] = Field(default_factory=dict)
    preprocessing: Preprocessing = Preprocessing()
    calibration: Calibration = Calibration()
    multi_task: MultiTask = MultiTask.PLUS_CALCIUM
    scores: tuple[Score, ...] = ()
    training_studies: tuple[str, ...] = ()  # hashes of their voxels, so that no evaluation counts them

    def lacks(self, file: str) -> bool:
        """Whether a bundle's format is too early for one of `FILES`. The bundled one then stands in."""
        return self.format < _WALL_FROM and Path(file).stem == Network.WALL

    def history(self, lesson: str) -> str:
        """`trained_on` after one more lesson, with no more than the last two spelt out."""
        last, *earlier = self.trained_on.rstrip(".").split("; before that")
        return f"{lesson}; before that: {last}{', and others' * bool(earlier)}."

    def changed(self, **values: Any) -> Manifest:
        return Manifest(**{**dict(self), **values})

    def write(self, folder: Path) -> None:
        """Describe the weights that are in `folder`. One that has no wall network keeps a format without."""
        files = [file for file in FILES if not self.lacks(file) or (folder / file).exists()]
        checksums = {file: sha256((folder / file).read_bytes()).hexdigest() for file in files}
        described = self.changed(format=FORMAT if len(files) == len(FILES) else _WALL_FROM - 1, sha256=checksums)
        partial = folder / f"{MANIFEST}.partial"
        partial.write_text(described.model_dump_json(indent=2) + "\n")
        partial.replace(folder / MANIFEST)


def _checked(folder: Path, file: str, manifest: Manifest) -> bytes:
    if manifest.lacks(file):
        return (BUNDLED / file).read_bytes()
    content = (folder / file).read_bytes()
    if sha256(content).hexdigest() != manifest.sha256.get(file):
        raise ValueError(f"{file} does not match its checksum")
    return content


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    graphs: dict[Network, bytes]  # ONNX
    weights: dict[Network, bytes]  # safetensors

    @classmethod
    def load(cls, folder: Path = BUNDLED) -> Bundle:
        try:
            values = json.loads((folder / MANIFEST).read_bytes())
            if values["format"] > FORMAT:
                raise ValueError(f"it has format {values['format']}, and this release reads up to {FORMAT}")
            manifest = Manifest(**values)
            files = {file: _checked(folder, file, manifest) for file in FILES}
        except ValidationError as error:
            problem = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        except (OSError, ValueError, KeyError, TypeError) as error:
            problem = str(error)
        else:
            return cls(folder, manifest, *({each: files[f"{each}.{kind}"] for each in Network} for kind in _KINDS))
        raise UnsuitableInput("bad_model", f"The model bundle in {folder} cannot be used: {problem}")

    def copy_weights(self, folder: Path) -> Path:
        """To a folder that then needs a manifest."""
        folder.mkdir(parents=True, exist_ok=True)
        for file in FILES:
            shutil.copyfile((BUNDLED if self.manifest.lacks(file) else self.folder) / file, folder / file)
        return folder

    @property
    def info(self) -> ModelInfo:
        """Its checksum covers all that can change a finding."""
        manifest = self.manifest
        checksum = sha256(b"".join(graph for network, graph in self.graphs.items() if not manifest.lacks(network)))
        settings = manifest.model_dump(mode="json", include=_SETTINGS, exclude_defaults=True)
        checksum.update(json.dumps(settings).encode() if settings else b"")  # earlier formats keep their checksums
        evaluation = next((f"{score.on} ({score.studies})" for score in manifest.scores[::-1] if score.on_patients), "")
        return ModelInfo(
            manifest.name, checksum.hexdigest(), manifest.trained_on, manifest.evaluated_on_patients, evaluation
        )
