"""Whether a bundle's networks run, and answer in the shapes that the analysis reads."""

from pathlib import Path

import numpy as np

from ai_core.errors import UnsuitableInput
from ai_core.models.bundle import Bundle, Network
from ai_core.models.engine import Engine
from ai_core.models.loading import load_engine


def try_out(bundle: Bundle, engine: Engine) -> None:
    """Run each network once. This also loads what the first study would wait for."""
    shapes = {  # of an input, and of the first output's last axes
        Network.VESSELS: ((1, 1, 16, 16, 16), (16, 16, 16)),
        Network.PROFILE: ((1, 1, 40, 28, 28), (1, 7, 40)),
        Network.WALL: ((1, 2, 40, 28, 28), (1, 9, 40)),
        Network.CONVMIXER: ((1, 4, 32, bundle.manifest.preprocessing.convmixer_columns or 40), (1, 6)),
        Network.MULTI_TASK: ((1, 2, 2, 32, 128), (1, 2)),
    }
    for network, (given, expected) in shapes.items():
        try:
            if (shape := engine.run(network, np.full(given, 0.5))[0].shape)[-len(expected) :] != expected:
                raise ValueError(f"its output has the shape {shape}, which does not end in {expected}")
        except Exception as error:  # ONNX Runtime's errors share no base class
            message = f"The {network} network in {bundle.folder} does not run: {error}"
            raise UnsuitableInput("bad_model", message) from error


def check(folder: Path, device: str = "auto", engine: str = "onnx") -> Bundle:
    bundle = Bundle.load(folder)
    try_out(bundle, load_engine(bundle, device, engine))
    return bundle
