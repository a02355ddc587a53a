"""Builds a model bundle from the simulator. Everything is cached, so an interrupted run resumes."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path

import torch
from torch import nn

from ai_core.analyzer import Analyzer
from ai_core.evaluation.cache import StudyCache, digest, fingerprint
from ai_core.evaluation.simulated import Cohort
from ai_core.grading.inputs import SHOWN
from ai_core.models.bundle import Bundle, Manifest, Network
from ai_core.models.engine import Engine
from ai_core.models.onnx_engine import OnnxEngine
from ai_core.models.settings import MultiTask
from ai_core.networks.convmixer import ConvMixer
from ai_core.networks.multi_task import MultiTaskNet
from ai_core.networks.profile_net import ProfileNet
from ai_core.networks.vessel_net import VesselNet
from ai_core.networks.wall_net import WallNet
from ai_core.simulation.host import Host
from ai_core.simulation.study import is_unseen
from ai_core.training.calibration import calibrate
from ai_core.training.export import export
from ai_core.training.grader_losses import convmixer_loss, multi_task_loss, profile_loss
from ai_core.training.loop import Loss, Progress, fit
from ai_core.training.patches import vessel_patches
from ai_core.training.samples import LabelledView, Sample, VesselPatch, cached
from ai_core.training.vessel_loss import vessel_loss
from ai_core.training.views import labelled_views
from ai_core.training.wall_loss import wall_loss

_FIRST_CALIBRATION_SEED = 20000  # among the tuning seeds


@dataclass(frozen=True)
class Recipe:
    """The defaults are those of the bundled weights."""

    patch_patients: int = 384
    view_patients: int = 420
    vessel_steps: int = 24000
    profile_steps: int = 55000
    convmixer_steps: int = 20000
    pretraining_steps: int = 6000
    multi_task_steps: int = 2500
    wall_patients: int = 300
    wall_steps: int = 20000
    calibration_studies: int = 72

    def scaled(self, effort: float) -> "Recipe":
        return Recipe(**{name: max(round(number * effort), 1) for name, number in asdict(self).items()})


@dataclass(frozen=True)
class _Build:
    recipe: Recipe
    hosts: Sequence[Host]
    work: Path
    progress: Progress

    def samples(
        self, kind: type[Sample], make: Callable[[int], Iterable[Sample]], patients: int, name: str
    ) -> list[Sample]:
        samples: list[Sample] = []
        for seed in range(patients):
            samples += cached(kind, self.work / name / str(seed), partial(make, seed))
            self.progress(f"simulating {name}", seed + 1, patients, None)
        return samples

    def train(self, name: str, network: nn.Module, loss: Loss, steps: int, rate: float) -> None:
        fit(network, loss, steps, rate, self.work / f"{name}.safetensors", partial(self.progress, f"training {name}"))

    def vessels(self) -> VesselNet:
        make, network = partial(vessel_patches, hosts=self.hosts), VesselNet()
        patches = self.samples(VesselPatch, make, self.recipe.patch_patients, "patches")
        self.train("vessels", network, partial(vessel_loss, network, patches), self.recipe.vessel_steps, 3e-3)
        return network

    def graders(self, engine: Engine, taught: MultiTask) -> dict[Network, nn.Module]:
        recipe, make = self.recipe, partial(labelled_views, engine=engine, hosts=self.hosts)
        views = self.samples(LabelledView, make, recipe.view_patients, "views")
        profile, mixer, multi = ProfileNet(), ConvMixer(), MultiTaskNet()
        self.train("profile", profile, partial(profile_loss, profile, views), recipe.profile_steps, 2.5e-3)
        self.train("convmixer", mixer, partial(convmixer_loss, mixer, views), recipe.convmixer_steps, 4e-3)
        loss, own = partial(multi_task_loss, multi, views), self.work / f"{taught}.safetensors"
        if taught is not MultiTask.CAD_RADS and not own.exists():
            self.train("segments", multi, partial(loss, MultiTask.WORST_SEGMENT), recipe.pretraining_steps, 3e-3)
            shutil.copyfile(self.work / "segments.safetensors", own)
        self.train(taught, multi, partial(loss, taught), recipe.pretraining_steps + recipe.multi_task_steps, 4e-3)
        views = self.samples(LabelledView, partial(make, for_wall=True), recipe.wall_patients, "walls")
        wall = WallNet.starting_from(profile)
        self.train("wall", wall, partial(wall_loss, wall, views), recipe.wall_steps, 2e-3)
        return {Network.PROFILE: profile, Network.CONVMIXER: mixer, Network.MULTI_TASK: multi, Network.WALL: wall}


def build_bundle(recipe: Recipe, hosts: Sequence[Host], taught: MultiTask, work: Path, progress: Progress) -> Bundle:
    """The graders' samples follow the new vessel network's centerlines, and whole studies calibrate them."""
    work /= f"simulated-{digest(recipe, [fingerprint(host.smooth) for host in hosts])}"
    build, folder = _Build(recipe, hosts, work, progress), work / "bundle"
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    export(Network.VESSELS, build.vessels(), folder)
    engine = OnnxEngine({Network.VESSELS: (folder / f"{Network.VESSELS}.onnx").read_bytes()})
    for kind, network in build.graders(engine, taught).items():
        export(kind, network, folder)
    manifest = Manifest(
        name="simulated",
        trained_on=_trained_on(len(hosts)),
        recipe=asdict(recipe),
        preprocessing=SHOWN,
        multi_task=taught,
    )
    manifest.write(folder)
    analyzer, studies = Analyzer(bundle=folder), []
    cache = StudyCache(work, analyzer.bundle)
    for seed in islice(
        (seed for seed in count(_FIRST_CALIBRATION_SEED) if not is_unseen(seed)), recipe.calibration_studies
    ):
        studies.append(Cohort().study(seed, analyzer, cache)[0])
        progress("simulating studies to calibrate on", len(studies), recipe.calibration_studies, None)
    manifest.changed(calibration=calibrate(analyzer, studies)).write(folder)
    return Bundle.load(folder)


def _trained_on(hosts: int) -> str:
    if hosts:
        return f"Simulated arteries only, some in real chest CTs ({hosts}); no patient's coronaries."
    return "Simulated scans only, no patient data."
