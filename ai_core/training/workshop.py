"""The steps of training on the simulator. Each keeps its results in one folder, so an interrupted run resumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path

from torch import nn

from ai_core.analyzer import Analyzer
from ai_core.evaluation.cache import StudyCache, digest, fingerprint
from ai_core.evaluation.simulated import Cohort
from ai_core.models.bundle import Bundle, Manifest
from ai_core.simulation.host import Host
from ai_core.simulation.study import is_unseen
from ai_core.training.calibration import calibrate
from ai_core.training.loop import Draw, Loss, Progress, fit
from ai_core.training.patches import vessel_patches
from ai_core.training.samples import LabelledView, VesselPatch
from ai_core.training.shards import Make, simulated
from ai_core.training.views import ViewMaker

_FIRST_CALIBRATION_SEED = 20000  # among the tuning seeds


@dataclass(frozen=True)
class Workshop:
    folder: Path
    hosts: Sequence[Host]
    progress: Progress

    @classmethod
    def within(cls, work: Path, plan: object, hosts: Sequence[Host], progress: Progress) -> Workshop:
        """The same plan and hosts find the same folder."""
        folder = work / f"simulated-{digest(plan, [fingerprint(host.smooth) for host in hosts])}"
        (workshop := cls(folder, hosts, progress)).bundle_folder.mkdir(parents=True, exist_ok=True)
        return workshop

    @property
    def bundle_folder(self) -> Path:
        return self.folder / "bundle"

    @property
    def trained_on(self) -> str:
        if self.hosts:
            return f"Simulated arteries only, some in real chest CTs ({len(self.hosts)}); no patient's coronaries."
        return "Simulated scans only, no patient data."

    def _samples[Sample: (VesselPatch, LabelledView)](
        self, kind: type[Sample], make: Make[Sample], name: str, seeds: range
    ) -> list[Sample]:
        stage = f"simulating {name}"
        return simulated(kind, make, self.folder / name, seeds, lambda n, of: self.progress(stage, n, of, None))

    def patches(self, seeds: range) -> list[VesselPatch]:
        return self._samples(VesselPatch, partial(vessel_patches, hosts=self.hosts), "patches", seeds)

    def views(self, seeds: range, vessel_graph: bytes, for_wall: bool) -> list[LabelledView]:
        name = "walls" if for_wall else "views"
        return self._samples(LabelledView, ViewMaker(vessel_graph, self.hosts, for_wall), name, seeds)

    def train(
        self, name: str, network: nn.Module, loss: Loss, steps: int, rate: float, draw: Draw | None = None
    ) -> None:
        report = partial(self.progress, f"training {name}")
        fit(network, loss, steps, rate, self.folder / f"{name}.safetensors", report, draw=draw)

    def calibrated(self, manifest: Manifest, studies: int) -> Bundle:
        """The bundle of the networks in `bundle_folder`."""
        manifest.write(self.bundle_folder)
        analyzer, read = Analyzer(bundle=self.bundle_folder), []
        cache = StudyCache(self.folder, analyzer.bundle)
        for seed in islice((seed for seed in count(_FIRST_CALIBRATION_SEED) if not is_unseen(seed)), studies):
            read.append(Cohort().study(seed, analyzer, cache)[0])
            self.progress("simulating studies to calibrate on", len(read), studies, None)
        manifest.changed(calibration=calibrate(analyzer, read)).write(self.bundle_folder)
        return Bundle.load(self.bundle_folder)
