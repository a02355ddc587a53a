"""Builds a model bundle from the simulator. Everything is cached, so an interrupted run resumes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import torch
from torch import nn

from ai_core.models.bundle import Network, write_manifest
from ai_core.networks.convmixer import ConvMixer
from ai_core.networks.multi_task import MultiTaskNet
from ai_core.networks.profile_net import ProfileNet
from ai_core.networks.vessel_net import VesselNet
from ai_core.simulation.host import Host
from ai_core.training.export import export
from ai_core.training.grader_losses import convmixer_loss, multi_task_loss, profile_loss
from ai_core.training.loop import fit
from ai_core.training.patches import vessel_patches
from ai_core.training.samples import LabelledView, Sample, VesselPatch, cached
from ai_core.training.vessel_loss import vessel_loss
from ai_core.training.views import labelled_views

Progress = Callable[[str, int, int, float | None], None]  # stage, done, total, recent loss


@dataclass(frozen=True)
class Recipe:
    """The defaults are those of the bundled weights."""

    patch_patients: int = 384
    view_patients: int = 300
    vessel_steps: int = 24000
    profile_steps: int = 16500
    convmixer_steps: int = 6000
    multi_task_steps: int = 8000

    def scaled(self, effort: float) -> "Recipe":
        return Recipe(**{name: max(round(count * effort), 2) for name, count in asdict(self).items()})


def _samples(
    kind: type[Sample], make: Callable[[int], Iterable[Sample]], patients: int, folder: Path, progress: Progress
) -> list[Sample]:
    samples: list[Sample] = []
    for seed in range(patients):
        samples += cached(kind, folder / str(seed), partial(make, seed))
        progress(f"simulating {folder.name}", seed + 1, patients, None)
    return samples


def train_network(kind: Network, recipe: Recipe, hosts: Sequence[Host], work: Path, progress: Progress) -> nn.Module:
    torch.manual_seed(0)
    run = partial(fit, checkpoint=work / f"{kind}.safetensors", report=partial(progress, f"training {kind}"))
    if kind is Network.VESSELS:
        patches = _samples(
            VesselPatch, partial(vessel_patches, hosts=hosts), recipe.patch_patients, work / "patches", progress
        )
        vessels = VesselNet()
        return run(vessels, partial(vessel_loss, vessels, patches), recipe.vessel_steps, 3e-3)
    views = _samples(LabelledView, partial(labelled_views, hosts=hosts), recipe.view_patients, work / "views", progress)
    if kind is Network.PROFILE:
        profile = ProfileNet()
        run(profile, partial(profile_loss, profile, views, False), recipe.profile_steps * 2 // 3, 2.5e-3)
        return run(profile, partial(profile_loss, profile, views, True), recipe.profile_steps, 2.5e-3)
    if kind is Network.CONVMIXER:
        mixer = ConvMixer()
        return run(mixer, partial(convmixer_loss, mixer, views), recipe.convmixer_steps, 4e-3)
    multi = MultiTaskNet()
    run(multi, partial(multi_task_loss, multi, views, False), recipe.multi_task_steps // 2, 3e-3)
    return run(multi, partial(multi_task_loss, multi, views, True), recipe.multi_task_steps, 2e-3)


def build_bundle(recipe: Recipe, hosts: Sequence[Host], work: Path, out: Path, name: str, progress: Progress) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for kind in Network:
        export(kind, train_network(kind, recipe, hosts, work, progress), out)
    write_manifest(out, name, trained_on(len(hosts)), asdict(recipe))


def trained_on(hosts: int) -> str:
    if hosts:
        return f"Simulated arteries only, some in real chest CTs ({hosts}); no patient's coronaries."
    return "Simulated scans only, no patient data."
