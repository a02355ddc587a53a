"""Files on disk to all result objects."""

import os
import shutil
from statistics import median

from dicomnode.loading import for_good
from tests.benchmarks.measuring import apart, command_seconds, peak_gb, ratio, seconds, spread
from tests.benchmarks.studies import FORMS, MATRIX, SLICES, write_form
from tests.support.serving import COMMAND

_SCALES_MM, _ISOTROPIC_MM = (0.6, 1.1, 1.8), 0.5


def usual_first_step(study):
    import SimpleITK as sitk

    def work():
        image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(study)))
        size = [round(n * mm / _ISOTROPIC_MM) for n, mm in zip(image.GetSize(), image.GetSpacing(), strict=True)]
        place = image.GetOrigin(), [_ISOTROPIC_MM] * 3, image.GetDirection()
        image = sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *place, -1024, sitk.sitkFloat32)
        for scale_mm in _SCALES_MM:
            sitk.ObjectnessMeasure(sitk.SmoothingRecursiveGaussian(image, scale_mm), objectDimension=1)

    return seconds(work), peak_gb()


def warm_runs(setup, study, runs=3):
    """The findings of each run but a first one, and the peak memory."""
    with for_good():
        from dicomnode.logs import silence_dicom_libraries
        from dicomnode.processing.analyzer import load_analyzer
        from dicomnode.processing.folder import analyze_folder
        from dicomnode.processing.study import warm_up

        silence_dicom_libraries()
        analyzer = load_analyzer(setup.device, None, setup.engine)
        warm_up()
    return [analyze_folder(study, setup.folder / "out", analyzer).findings for _ in range(runs + 1)][1:], peak_gb()


def _stage(runs, name="total"):
    return [findings["timings_s"][name] for findings in runs]


def _stages(runs):
    return ", ".join(f"{name} {median(_stage(runs, name)):.2f}" for name in runs[0]["timings_s"] if name != "total")


def _measured(runs, peak):
    return f"{spread(_stage(runs))}, {peak:.2f} GB"


def warm(setup, with_baseline=True):
    runs, peaks, ours, theirs = [], [], [], []
    for study in setup.studies:
        own, peak = apart(warm_runs, setup, study)
        runs, peaks, ours = runs + own, [*peaks, peak], [*ours, median(_stage(own))]
        theirs += [apart(usual_first_step, study)] if with_baseline else []
    row = f"Files to results, {MATRIX} x {MATRIX} x {SLICES}, on {runs[0]['device']}", _measured(runs, max(peaks))
    if theirs:
        times, their_peaks = zip(*theirs, strict=True)
        row += f"SimpleITK {spread(times)}, {max(their_peaks):.1f} GB", f"{ratio(times, ours):.1f} times as fast"
    yield row
    yield "Its stages, in seconds", _stages(runs)
    if setup.scan:
        runs, peak = apart(warm_runs, setup, setup.scan)
        yield f"Files to results, the real scan of {runs[0]['source']['slices']} slices", _measured(runs, peak)
        yield "Its stages, in seconds", _stages(runs)


def cold(setup):
    """The first run has neither numba's cache nor Python's."""
    caches = {"NUMBA_CACHE_DIR": str(setup.folder / "numba"), "PYTHONPYCACHEPREFIX": str(setup.folder / "bytecode")}
    options = "--out", setup.folder / "out", "--device", setup.device, "--engine", setup.engine

    def run(study):
        return command_seconds(COMMAND, "analyze", study, *options, PYTHONDONTWRITEBYTECODE="", **caches)

    first, ours, warmed = run(setup.studies[0]), [], []
    for study in setup.studies * 2:
        ours.append(run(study))
        warmed += _stage(apart(warm_runs, setup, study, 1)[0])
    more = median(a - b for a, b in zip(ours, warmed, strict=True))
    yield "`analyze`, cold", spread(ours), f"warm {spread(warmed)}", f"{more:.1f} s more"
    yield "`analyze`, the first time, compiling all", spread([first])


def inputs(setup):
    """The first study in other forms."""
    study, folder = setup.studies[0], setup.folder / "form"
    plain, peak = apart(warm_runs, setup, study, 2)
    yield "The first study, uncompressed", _measured(plain, peak), "", _reading(plain)
    for name in FORMS:
        apart(write_form, name, study, folder)
        os.sync()
        runs, peak = apart(warm_runs, setup, folder, 2)
        yield f"The same as {name}", _measured(runs, peak), "", _reading(runs)
        shutil.rmtree(folder)


def _reading(runs):
    headers, decoding = (median(_stage(runs, name)) for name in ("headers", "decoding"))
    return f"headers {headers:.2f} s, decoding {decoding:.2f} s"
