"""The papers' two networks with Grad-CAM, on the pieces that analyses give them."""

import numpy as np

from ai_core.analyzer import Analyzer
from ai_core.models.bundle import Network
from dicomnode.research.scans import read_scan
from tests.benchmarks.measuring import apart, ratio, seconds, spread

_GRADERS = Network.CONVMIXER, Network.MULTI_TASK
_ROUNDS = 9


class Eager:
    """As the papers' networks are usually run: piece by piece, with a backward pass for Grad-CAM."""

    def __init__(self, bundle, device):
        from ai_core.networks.designs import DESIGNS, restored

        self.mixer, self.multi_task = (restored(DESIGNS[kind](), kind, bundle).to(device).eval() for kind in _GRADERS)
        self.device = device

    def grad_cam(self, views):
        import torch

        features = self.mixer.features(torch.tensor(views, dtype=torch.float32, device=self.device))
        logits = self.mixer.head(features.mean((2, 3)))
        (gradient,) = torch.autograd.grad(self.mixer.obstruction(logits).sum(), features)
        return (gradient.sum((2, 3), keepdim=True) * features).sum(1).relu().detach().cpu().numpy()

    def grades(self, cuts):
        import torch

        with torch.no_grad():
            return self.multi_task(torch.tensor(cuts, dtype=torch.float32, device=self.device))[0].cpu().numpy()

    def run_all(self, shown):
        return [*map(self.grad_cam, shown[Network.CONVMIXER]), *map(self.grades, shown[Network.MULTI_TASK])]


def run_all(engine, shown):
    """As `Eager.run_all`."""
    maps, grades = (engine.run_each(kind, shown[kind]) for kind in _GRADERS)
    return [each[1] for each in maps] + [each[0] for each in grades]


def _shown(analyzer, study):
    """What an analysis gives each network."""
    shown, run_each = {}, analyzer.engine.run_each
    analyzer.engine.run_each = lambda network, inputs: run_each(network, shown.update({network: inputs}) or inputs)
    analyzer.analyze(read_scan(study))
    del analyzer.engine.run_each
    return shown


def _times(setup, studies):
    analyzer = Analyzer(setup.device, engine=setup.engine)
    eager, ours, theirs = Eager(analyzer.bundle, analyzer.device), [], []
    for study in studies:
        shown = _shown(analyzer, study)
        for found, expected in zip(run_all(analyzer.engine, shown), eager.run_all(shown), strict=True):
            np.testing.assert_allclose(found, expected, atol=0.05, rtol=0.01)
        for _ in range(_ROUNDS):
            ours.append(seconds(run_all, analyzer.engine, shown))
            theirs.append(seconds(eager.run_all, shown))
    return ours, theirs


def graders(setup):
    ours, theirs = apart(_times, setup, setup.studies)
    yield (
        "Both graders with Grad-CAM, a study",
        spread(ours, "ms"),
        f"eager torch {spread(theirs, 'ms')}",
        f"{ratio(theirs, ours):.1f} times as fast",
    )
