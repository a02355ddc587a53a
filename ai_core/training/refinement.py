"""Goes on from a bundle's weights, with new simulated patients and batches of a size that suits a GPU."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from torch import nn

from ai_core.models.bundle import Bundle, Network
from ai_core.networks.designs import DESIGNS, restored
from ai_core.simulation.host import Host
from ai_core.training.export import export
from ai_core.training.grader_losses import profile_batch, profile_loss
from ai_core.training.loop import Draw, Loss, Progress
from ai_core.training.vessel_loss import vessel_batch, vessel_loss
from ai_core.training.wall_loss import wall_batch, wall_loss
from ai_core.training.workshop import Workshop

_FIRST_SEED = 10000  # past the patients of any `Recipe`
_CUBES, _VIEWS = 32, 64  # in a batch
_RATE = 1e-3
_LOSSES: dict[Network, Loss] = {Network.VESSELS: vessel_loss, Network.PROFILE: profile_loss, Network.WALL: wall_loss}


@dataclass(frozen=True)
class Refinement:
    """The defaults are those of the bundled weights."""

    patch_patients: int = 800
    view_patients: int = 800
    vessel_steps: int = 10000
    profile_steps: int = 6000
    wall_steps: int = 6000
    calibration_studies: int = 72

    def scaled(self, effort: float) -> "Refinement":
        return Refinement(**{name: round(number * effort) for name, number in asdict(self).items()})


def _draw(kind: Network, start: Bundle, plan: Refinement, workshop: Workshop) -> Draw:
    if kind is Network.VESSELS:
        return partial(vessel_batch, workshop.patches(range(_FIRST_SEED, _FIRST_SEED + plan.patch_patients)), _CUBES)
    seeds = range(_FIRST_SEED, _FIRST_SEED + plan.view_patients)
    views = workshop.views("views", seeds, start.graphs[Network.VESSELS], wall_share=0.5)
    return partial(wall_batch if kind is Network.WALL else profile_batch, views, _VIEWS)


def refined(kind: Network, start: Bundle, plan: Refinement, workshop: Workshop) -> nn.Module:
    network = restored(DESIGNS[kind](), kind, start)
    steps = {Network.VESSELS: plan.vessel_steps, Network.PROFILE: plan.profile_steps, Network.WALL: plan.wall_steps}
    draw = _draw(kind, start, plan, workshop)
    workshop.train(kind, network, partial(_LOSSES[kind], network), steps[kind], _RATE, draw)
    return network


def refine_bundle(start: Bundle, plan: Refinement, hosts: Sequence[Host], work: Path, progress: Progress) -> Bundle:
    """The papers' networks stay as they are. So does the whole bundle, if the plan has nothing of some step."""
    if not all(asdict(plan).values()):
        return start
    workshop = Workshop.within(work, (start.info.checksum, plan), hosts, progress)
    start.copy_weights(workshop.bundle_folder)
    for kind in _LOSSES:
        export(kind, refined(kind, start, plan, workshop), workshop.bundle_folder)
    before, lesson = start.manifest, workshop.trained_on
    manifest = before.changed(
        trained_on=lesson if lesson == before.trained_on else before.history(lesson.rstrip(".")),
        evaluated_on_patients=False,
        recipe=before.recipe | {f"refining_{name}": number for name, number in asdict(plan).items()},
        scores=(),
    )
    return workshop.calibrated(manifest, plan.calibration_studies)
