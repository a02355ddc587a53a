"""The multi-task network of Denzinger et al. 2020. The paper's text leaves the layer sizes open; these are ours."""

from itertools import pairwise

from torch import Tensor, nn

_CHANNELS = (2, 16, 32, 64, 96)
_FEATURES = 64


def _regression() -> nn.Sequential:
    return nn.Sequential(nn.Linear(_FEATURES, 32), nn.ReLU(), nn.Linear(32, 1), nn.Flatten(-2))


class MultiTaskNet(nn.Module):
    """(patients, segments, 2, 32, 128) -> stenosis grade per segment; CAD-RADS and calcification grade per patient.

    Patients may have any number of segments. In a batch, `present` says which are real and which are padding.
    """

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(_CHANNELS):
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]
        self.extractor = nn.Sequential(*layers)
        self.dense = nn.Sequential(nn.Linear(_CHANNELS[-1], _FEATURES), nn.ReLU())
        self.stenosis, self.cad_rads, self.calcification = _regression(), _regression(), _regression()

    def forward(self, segments: Tensor, present: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        features = self.dense(self.extractor(segments.flatten(0, 1)).amax((2, 3))).unflatten(0, segments.shape[:2])
        patient = (features if present is None else features * present[..., None]).amax(1)  # none is below 0
        return self.stenosis(features), self.cad_rads(patient), self.calcification(patient)
