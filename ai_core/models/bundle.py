"""A model bundle: a folder with each network as ONNX and as safetensors, and a manifest with their checksums."""

import hashlib
import json
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ai_core.errors import UnsuitableInput
from ai_core.findings.analysis import ModelInfo

BUNDLED = Path(__file__).with_name("bundled")
_MANIFEST = "manifest.json"
_FORMAT = 2  # in format 1 the vessel network gives no radius


class Network(StrEnum):
    VESSELS = "vessels"
    PROFILE = "profile"
    CONVMIXER = "convmixer"
    MULTI_TASK = "multi_task"


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Bundle:
    info: ModelInfo
    graphs: dict[Network, bytes]  # ONNX

    @classmethod
    def load(cls, folder: Path = BUNDLED) -> "Bundle":
        try:
            manifest = json.loads((folder / _MANIFEST).read_bytes())
            if manifest["format"] not in (1, _FORMAT):
                raise ValueError(f"it has format {manifest['format']}, and this release reads up to {_FORMAT}")
            graphs = {network: (folder / f"{network}.onnx").read_bytes() for network in Network}
            for network, graph in graphs.items():
                if _checksum(graph) != manifest["sha256"][f"{network}.onnx"]:
                    raise ValueError(f"{network}.onnx does not match its checksum")
            checksum = _checksum(b"".join(graphs.values()))
            info = ModelInfo(manifest["name"], checksum, manifest["trained_on"], manifest["evaluated_on_patients"])
        except (OSError, ValueError, KeyError) as error:
            raise UnsuitableInput("bad_model", f"The model bundle in {folder} cannot be used: {error}") from error
        return cls(info, graphs)


def write_manifest(folder: Path, name: str, trained_on: str, recipe: dict[str, int]) -> None:
    """Describe the weights that are in `folder`."""
    files = sorted(f"{network}.{kind}" for network in Network for kind in ("onnx", "safetensors"))
    manifest = {
        "format": _FORMAT,
        "name": name,
        "trained_on": trained_on,
        "evaluated_on_patients": False,
        "recipe": recipe,
        "sha256": {file: _checksum((folder / file).read_bytes()) for file in files},
    }
    (folder / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
