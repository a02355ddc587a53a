"""Simulation and training."""

from functools import partial
from time import perf_counter

from ai_core.simulation.study import simulate
from tests.benchmarks.measuring import apart, peak_gb, seconds, spread

_PATIENTS, _STEPS = 4, 200  # a report comes every 100 steps, and the first hundred warm up


def _simulating(seeds):
    simulate(0)
    return [seconds(simulate, seed) for seed in seeds], peak_gb()


def _training(folder):
    from ai_core.networks.vessel_net import VesselNet
    from ai_core.training.loop import DEVICE
    from ai_core.training.vessel_loss import VESSEL_BATCH, vessel_batch, vessel_loss
    from ai_core.training.workshop import Workshop

    times = []
    workshop, network = Workshop.within(folder, "benchmark", (), lambda *_: times.append(perf_counter())), VesselNet()
    draw = partial(vessel_batch, workshop.patches(range(_PATIENTS)), VESSEL_BATCH)
    workshop.train("vessels", network, partial(vessel_loss, network), _STEPS, 3e-3, draw)
    return DEVICE.type, (times[-1] - times[-2]) / 100


def simulation(setup):
    times, peak = apart(_simulating, setup.seeds)
    yield "Simulating a study", f"{spread(times)}, {peak:.1f} GB"


def training(setup):
    device, step = apart(_training, setup.folder / "training")
    yield f"A step of training the vessel network, on {device}", spread([step], "ms")
