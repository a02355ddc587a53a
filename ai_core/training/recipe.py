"""Builds a model bundle from the simulator, starting from random weights."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import torch
from torch import nn

from ai_core.grading.inputs import SHOWN
from ai_core.models.bundle import Bundle, Manifest, Network
from ai_core.models.settings import MultiTask
from ai_core.networks.convmixer import ConvMixer
from ai_core.networks.multi_task import MultiTaskNet
from ai_core.networks.profile_net import ProfileNet
from ai_core.networks.vessel_net import VesselNet
from ai_core.networks.wall_net import WallNet
from ai_core.simulation.host import Host
from ai_core.training.export import export
from ai_core.training.grader_losses import convmixer_loss, multi_task_loss, profile_batch, profile_loss
from ai_core.training.loop import Progress
from ai_core.training.vessel_loss import VESSEL_BATCH, vessel_batch, vessel_loss
from ai_core.training.wall_loss import wall_batch, wall_loss
from ai_core.training.workshop import Workshop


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

    def scaled(self, effort: float) -> Recipe:
        return Recipe(**{name: max(round(number * effort), 1) for name, number in asdict(self).items()})


def _vessels(workshop: Workshop, recipe: Recipe) -> VesselNet:
    network, draw = VesselNet(), partial(vessel_batch, workshop.patches(range(recipe.patch_patients)), VESSEL_BATCH)
    workshop.train("vessels", network, partial(vessel_loss, network), recipe.vessel_steps, 3e-3, draw)
    return network


def _graders(workshop: Workshop, recipe: Recipe, vessel_graph: bytes, taught: MultiTask) -> dict[Network, nn.Module]:
    views, train = workshop.views(range(recipe.view_patients), vessel_graph, for_wall=False), workshop.train
    profile, mixer, multi, draw = ProfileNet(), ConvMixer(), MultiTaskNet(), partial(profile_batch, views, 12)
    train("profile", profile, partial(profile_loss, profile), recipe.profile_steps, 2.5e-3, draw)
    train("convmixer", mixer, partial(convmixer_loss, mixer, views), recipe.convmixer_steps, 4e-3)
    loss, own = partial(multi_task_loss, multi, views), workshop.folder / f"{taught}.safetensors"
    if taught is not MultiTask.CAD_RADS and not own.exists():
        train("segments", multi, partial(loss, MultiTask.WORST_SEGMENT), recipe.pretraining_steps, 3e-3)
        shutil.copyfile(workshop.folder / "segments.safetensors", own)
    train(taught, multi, partial(loss, taught), recipe.pretraining_steps + recipe.multi_task_steps, 4e-3)
    views = workshop.views(range(recipe.wall_patients), vessel_graph, for_wall=True)
    wall = WallNet.starting_from(profile)
    train("wall", wall, partial(wall_loss, wall), recipe.wall_steps, 2e-3, partial(wall_batch, views, 10))
    return {Network.PROFILE: profile, Network.CONVMIXER: mixer, Network.MULTI_TASK: multi, Network.WALL: wall}


def build_bundle(recipe: Recipe, hosts: Sequence[Host], taught: MultiTask, work: Path, progress: Progress) -> Bundle:
    """The graders' samples follow the new vessel network's centerlines, and whole studies calibrate them."""
    workshop = Workshop.within(work, recipe, hosts, progress)
    folder = workshop.bundle_folder
    torch.manual_seed(0)
    export(Network.VESSELS, _vessels(workshop, recipe), folder)
    for kind, network in _graders(workshop, recipe, (folder / f"{Network.VESSELS}.onnx").read_bytes(), taught).items():
        export(kind, network, folder)
    manifest = Manifest(
        name="simulated",
        trained_on=workshop.trained_on,
        recipe=asdict(recipe),
        preprocessing=SHOWN,
        multi_task=taught,
    )
    return workshop.calibrated(manifest, recipe.calibration_studies)
