"""Builds a model bundle from a site's own patients, and cross-validates that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from ai_core.analyzer import Analyzer
from ai_core.errors import UnsuitableInput
from ai_core.evaluation.cache import digest
from ai_core.evaluation.comparison import Comparison, compare
from ai_core.evaluation.reads import ReadStudy, deal
from ai_core.grading.inputs import SHOWN
from ai_core.models.bundle import Bundle, Network
from ai_core.models.settings import Calibration, MultiTask
from ai_core.networks.convmixer import ConvMixer
from ai_core.networks.designs import restored
from ai_core.networks.multi_task import MultiTaskNet
from ai_core.networks.profile_net import ProfileNet
from ai_core.networks.vessel_net import VesselNet
from ai_core.training.calibration import calibrate
from ai_core.training.export import export
from ai_core.training.loop import DEVICE, Progress, fit
from ai_core.training.read_losses import ReadPatient, convmixer_read_loss, multi_task_read_loss, profile_read_loss
from ai_core.training.samples import VesselPatch
from ai_core.training.vessel_loss import VESSEL_BATCH, vessel_batch, vessel_loss

FEWEST_PATIENTS = 5
_STEPS_PER_STUDY, _MOST_STEPS = 10, 20000
_TUNING_RATE, _FRESH_RATE = 3e-4, 3e-3


@dataclass(frozen=True)
class Plan:
    work: Path
    effort: float = 1.0
    fresh: bool = False  # the papers' networks start from random weights
    multi_task: MultiTask = MultiTask.PLUS_CALCIUM
    device: str = "auto"

    def steps(self, studies: int) -> int:
        return max(
            round(self.effort * min((4 if self.fresh else 1) * _STEPS_PER_STUDY * (studies + 10), _MOST_STEPS)), 2
        )


def learn_vessels(
    start: Bundle, patches: Sequence[VesselPatch], scans: list[str], plan: Plan, progress: Progress
) -> Bundle:
    """`start` with its vessel network tuned on cubes from the scans with these fingerprints."""
    steps = 2 * Plan(plan.work, plan.effort).steps(len(scans))
    folder = start.copy_weights(plan.work / f"vessels-{digest(start.info.checksum, scans, steps)}")
    network = restored(VesselNet(), Network.VESSELS, start)
    report = partial(progress, "training vessels")
    loss, draw = partial(vessel_loss, network), partial(vessel_batch, patches, VESSEL_BATCH)
    fit(network, loss, steps, _TUNING_RATE, folder / "checkpoint", report, tuning=True, draw=draw)
    export(Network.VESSELS, network, folder)
    start.manifest.changed(
        trained_on=start.manifest.history(f"A site's lumen masks of {len(scans)} studies"),
        evaluated_on_patients=False,
        scores=(),
        training_studies=sorted({*start.manifest.training_studies, *scans}),
    ).write(folder)
    return Bundle.load(folder)


def _train_graders(start: Bundle, patients: list[ReadPatient], plan: Plan, folder: Path, progress: Progress) -> None:
    bags = [bag for patient in patients for bag in patient.bags]
    if not bags:
        raise UnsuitableInput("too_few_reads", "No training study has both a CAD-RADS grade and a traced segment.")
    shown, steps = SHOWN if plan.fresh else start.manifest.preprocessing, plan.steps(len(patients))
    torch.manual_seed(0)

    def train(kind: Network, network: torch.nn.Module, loss: partial[torch.Tensor], steps: int, fresh: bool) -> None:
        rate, report = _FRESH_RATE if fresh else _TUNING_RATE, partial(progress, f"training {kind}")
        fit(network, loss, steps, rate, folder / f"{kind}.checkpoint", report, tuning=not fresh)

    profile, before = (restored(ProfileNet(), Network.PROFILE, start).to(DEVICE).eval() for _ in range(2))
    train(Network.PROFILE, profile, partial(profile_read_loss, profile, before, bags), min(steps, 3000), False)
    mixer, multi = ConvMixer(), MultiTaskNet()
    if not plan.fresh:
        mixer, multi = restored(mixer, Network.CONVMIXER, start), restored(multi, Network.MULTI_TASK, start)
    train(Network.CONVMIXER, mixer, partial(convmixer_read_loss, mixer, bags, shown), steps, plan.fresh)
    loss = partial(multi_task_read_loss, multi, patients, shown)
    if plan.fresh and plan.multi_task is not MultiTask.CAD_RADS:
        train(Network.MULTI_TASK, multi, partial(loss, MultiTask.WORST_SEGMENT), steps // 2, True)
    train(Network.MULTI_TASK, multi, partial(loss, plan.multi_task), steps, plan.fresh)
    for kind, network in ((Network.PROFILE, profile), (Network.CONVMIXER, mixer), (Network.MULTI_TASK, multi)):
        export(kind, network, folder)


def learn_graders(start: Bundle, studies: Sequence[ReadStudy], plan: Plan, progress: Progress) -> Bundle:
    """Train on seven patients in eight, and calibrate on the eighth."""
    turns = deal(studies, 8)
    held_out, trained = (
        [s for s, turn in zip(studies, turns, strict=True) if (turn == 2) is held] for held in (True, False)
    )
    lesson = [(s.fingerprint, s.read, turn) for s, turn in zip(studies, turns, strict=True)]
    folder = plan.work / f"graders-{digest(start.info.checksum, lesson, plan.effort, plan.fresh, plan.multi_task)}"
    analyzer, patients = Analyzer(plan.device, start.folder), []
    for number, study in enumerate(trained, 1):
        patients.append(ReadPatient.of(study, analyzer))
        progress("finding the readable segments", number, len(trained), None)
    patients = [patient for patient in patients if patient.cuts]
    _train_graders(start, patients, plan, start.copy_weights(folder), progress)
    manifest = start.manifest.changed(
        trained_on=start.manifest.history(f"A site's reads of {len(studies)} studies"),
        evaluated_on_patients=False,
        recipe={"studies": len(studies), "steps": plan.steps(len(patients)), "fresh": int(plan.fresh)},
        multi_task=plan.multi_task,
        scores=(),
        training_studies=sorted({*start.manifest.training_studies, *(study.fingerprint for study in studies)}),
        **({"preprocessing": SHOWN, "calibration": Calibration()} if plan.fresh else {}),
    )
    manifest.write(folder)
    progress("calibrating", 0, 1, None)
    manifest.changed(calibration=calibrate(Analyzer(plan.device, folder), held_out, trained)).write(folder)
    return Bundle.load(folder)


def folds_of(
    start: Bundle, studies: Sequence[ReadStudy], folds: int, plan: Plan, progress: Progress
) -> Iterator[tuple[Bundle, list[Comparison]]]:
    """For each fold in turn, the bundle trained without it, and how that does on those of its studies it never saw."""
    turns = deal(studies, folds)
    if (patients := len({study.patient for study in studies})) < max(folds, FEWEST_PATIENTS):
        message = f"Splitting by patient needs {max(folds, FEWEST_PATIENTS)} or more with a read; there are {patients}."
        raise UnsuitableInput("too_few_reads", message)
    for fold in range(folds):
        bundle = learn_graders(
            start, [s for s, turn in zip(studies, turns, strict=True) if turn != fold], plan, progress
        )
        analyzer, manifest = Analyzer(plan.device, bundle.folder), bundle.manifest
        unseen = [s for s, turn in zip(studies, turns, strict=True) if turn == fold]
        unseen = [s for s in unseen if s.fingerprint not in manifest.training_studies]
        yield bundle, [compare(analyzer.grade(each.study), each, manifest.calibration) for each in unseen]
