"""Damaged files get a clear refusal or a result: python -m tests.drills.mutations --seed 1 --files 2000

Each file lies in an otherwise sound study. A child process does the work, so that an abort or a hang is counted.
"""

import argparse
import multiprocessing
import resource
import signal
import sys
import traceback
from collections import Counter, defaultdict
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from io import BytesIO
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydicom import dcmread, uid

from ai_core.errors import UnsuitableInput
from dicomnode.intake.attributes import text
from dicomnode.intake.instances import is_ct, patient_identity, read_header, read_study, series_number
from dicomnode.intake.limits import DECODERS
from dicomnode.intake.pixels import load_volume
from dicomnode.intake.selection import select
from dicomnode.logs import silence_dicom_libraries
from dicomnode.processing.outcome import Ending
from dicomnode.processing.study import process_study
from reporting import RunInfo
from tests.drills import damage
from tests.drills.transcoding import put_codestreams, transcoded
from tests.support import analyses
from tests.support.studies import STUDY_UID, axial, changed, encoded, enhanced, legacy_converted, scout, series_of

FORMS = {"classic": list, "enhanced": enhanced, "legacy": legacy_converted}
STUDIES = tuple(product(DECODERS, FORMS))
FAILED = "FAILED"
_SLICES = 24
_CPU_SECONDS, _WALL_SECONDS, _GROWTH_MIB = 5, 300, 200  # for one file
_RUINED_HU = 200
_DISC = np.where(np.hypot(*(np.indices((32, 32)) - 16)) < 12, 400, -1000)
# The disc as OpenJPH encodes it: neither DCMTK nor pydicom can.
_HTJ2K_DISC = bytes.fromhex(
    "ff4fff5100294000000000200000002000000000000000000000002000000020000000000000000000010f0101ff50000800020000000aff"
    "52000c00020001000204044001ff5c000a2088909090888888ff64001700014f70656e4a50482056657220302e32362e332eff90000a0000"
    "000002ba0001ff93c0002fa4c0cfff66ff4dff23fe6bff0f05bcff67ec4f01e8e77fff4fd95ffb7f14d0fcff78bff63ffeff2840667f18fe"
    "b6fcb67c3b7dd4fc37fdb67c3b7d18feb6fc4e406aff0a80f8ff7efc99fd53f36df937bd9dfe4dff26ff266fa74fcdb7e52bfdd47eed7ff3"
    "ff5180c7ff30f83b01dbf2a9fd51f395feb63cb51f86bf13b013f0f8ef0161d74ac7d7af6ba7c118a52060250061b301c00017aa400017aa"
    "c00017a80002041810e1842aa142840918086018a2117e15dc204040c10d8df00bc621b90c0123bff7c2c8ef5c87c02040230e29f8090124"
    "104082829f34e2101804fc0440d1c41088f00c64a4892a1a4840042b0020285601040214606824087e6f9131087e61684400861049201c15"
    "14242087ac20019d909040a8c20414e4c8041490e84440218146c0e0f71019e7e2f79046c0608880142bab85000050a008cc70017cda18c0"
    "c10c200856010a28400f88ec2b50a84001227b05f4a000a20ad8a7a05c669f021057a8009102fb729902fb152014d08302ec45505881c20a"
    "f622f4a0808214dc7bdf2010008f10408d110158827a1880850430305801c0002f5c80005ec90000bd082e57bbba76d5b52b577675b952e2"
    "ae18c480c1ae0cba522206ed8a815dedb2ab5d7661b0c40c621083257665575718eceada95c15d7775c515575dbbbafafc3f01c1c0d0e2e2"
    "a06ab44f7e9292d0120ac404e16211903a40a6205e012e57ecaa440661d0ae76b52b064bcc2057bb5cb9eaba6b570c18ecda956b575757ba"
    "da9501835d77ed7275edea0a83256260975d7661c06089bb5cb9fafc783800021a586bf6517b0442b0c801ff482320740b9f71013fa408e5"
    "2806f794a06fe6205702ba744506efeaae74450675e9ca5dc9a00ceaca5ddd95aec8a00cde555774c9405777bdab0cea8aaefc3f17000040"
    "4e1ddc82b183d186617b1ae4119806602e405a01ffd9"
)


@dataclass
class Grader:
    """Calls every volume normal, and keeps it. It has no vessel pages, which no source file has a say in."""

    volume = None

    def analyze(self, volume, progress=None):
        self.volume = volume
        return replace(_normal(), readings=())


@cache
def _normal():
    return analyses.normal(axial(np.zeros((_SLICES, 32, 32)), 1.5).grid)


@cache
def _sound_study(folder, syntax, form):
    """The series' files, a scout, and the volume that they give."""
    high_throughput = "HTJ2K" in syntax.keyword
    values = _DISC + np.random.default_rng(0).integers(0, 40, (_SLICES, 32, 32)) * (not high_throughput)
    images = series_of(axial(values, 1.5), 1.5, SeriesInstanceUID=f"{STUDY_UID}.1", ScanOptions="TP75PC0965")
    for number, image in enumerate(images, 1):
        changed([image], SOPInstanceUID=f"{STUDY_UID}.1.{number}", RescaleIntercept=number - 1024, PixelPaddingValue=0)
    images = FORMS[form](images)
    if high_throughput:
        for image in images:
            put_codestreams(image, syntax, [_HTJ2K_DISC] * image.get("NumberOfFrames", 1))
    contents = [*(map(encoded, images) if high_throughput else transcoded(images, syntax)), encoded(scout()[0])]
    paths = [folder / f"{syntax.keyword}-{form}-{number}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return paths, load_volume(select(read_study(paths)).candidates[0])


def _as_the_inbox_does(content):
    try:
        header = read_header(BytesIO(content))
    except UnsuitableInput:
        return
    is_ct(header), patient_identity(header), series_number(header)
    for keyword in ("Modality", "SeriesDescription", "AccessionNumber", "StudyDate", "StudyDescription", "PatientName"):
        text(header, keyword).encode()  # as the database must


def judge_graded(volume, sound):
    values, expected = volume.values, sound.values
    if values.shape != expected.shape:
        assert any(np.array_equal(values, part) for part in (expected[1:], expected[:-1])), "graded across a gap"
        return "end slice lost"
    error_hu = np.abs(values.astype(int) - expected).mean(axis=(1, 2))
    alone = (error_hu[1:-1] > _RUINED_HU) & (np.maximum(error_hu[:-2], error_hu[2:]) == 0)
    assert not alone.any(), "graded across a ruined slice"
    return "altered" if error_hu.any() or not np.allclose(volume.affine, sound.affine) else "intact"


def try_one(folder, seed, number):
    """What became of damaged file `number`. Raises when that is neither a clear refusal nor a sound result."""
    (syntax, form), rng = study_of(seed, number), np.random.default_rng([seed, number])
    paths, sound = _sound_study(folder, syntax, form)
    victim, kind = paths[rng.integers(len(paths) - 1)], damage.KINDS[rng.integers(len(damage.KINDS))]
    original = content = victim.read_bytes()
    while content == original:
        content = damage.damaged(original, syntax, kind, rng)
    (folder / "damaged").write_bytes(content)
    _as_the_inbox_does(content)
    grader = Grader()
    outcome = process_study([folder / "damaged" if path == victim else path for path in paths], grader, RunInfo("seed"))
    assert bool(outcome.objects) == (outcome.ending is not Ending.SKIPPED)
    for each in outcome.objects:
        assert dcmread(BytesIO(each.content)).SOPInstanceUID == each.sop_instance_uid
    if outcome.ending is not Ending.REPORTED:
        assert outcome.error.message.endswith(".") and outcome.error.code != "internal_error"
        return "refused"
    return "N" if outcome.findings["cad_rads"]["category"] == "N" else judge_graded(grader.volume, sound)


def study_of(seed, number):
    """Every syntax in turn, and every form of each."""
    syntax, form = STUDIES[(seed + number * (len(FORMS) + 2)) % len(STUDIES)]
    return uid.UID(syntax), form


def _guarded(folder, seed, number):
    _sound_study(folder, *study_of(seed, number))
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)  # both end the process, also inside a codec
    signal.alarm(_WALL_SECONDS)
    try:
        ending = try_one(folder, seed, number)
        grown_mib = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_kib) // 1024
        return (ending, "") if grown_mib <= _GROWTH_MIB else (FAILED, f"memory grew by {grown_mib} MiB")
    except Exception:
        return FAILED, traceback.format_exc(limit=-6)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)


def _warm_up(folder):
    silence_dicom_libraries()
    process_study(_sound_study(folder, uid.ExplicitVRLittleEndian, "enhanced")[0], Grader(), RunInfo("seed"))


def run(seed, numbers):
    """For each file its number, what became of it, and what went wrong."""
    waiting = list(numbers)[::-1]
    with TemporaryDirectory() as name:
        while waiting:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
                child.submit(_warm_up, Path(name)).result()
                try:
                    while waiting:
                        number = waiting.pop()
                        yield number, *child.submit(_guarded, Path(name), seed, number).result()
                except BrokenExecutor:
                    yield number, FAILED, "the process aborted, or was stopped as hanging"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--only", type=int, nargs="+", metavar="NUMBER", help="repeat these files of the seed")
    arguments = parser.parse_args()
    rows, total = defaultdict(Counter), Counter()
    for number, ending, problem in run(arguments.seed, arguments.only or range(arguments.files)):
        syntax, form = study_of(arguments.seed, number)
        for counts in (rows[syntax.keyword], total):
            counts[ending] += 1
        if problem:
            print(f"file {number} ({syntax.keyword}, {form}): {problem}", flush=True)
    columns = "refused", "N", "end slice lost", "intact", "altered", FAILED
    print(f"{'':32}", *(f"{column:>8}" for column in columns))
    for name, counts in (*sorted(rows.items()), (f"all {total.total()}", total)):
        print(f"{name:32}", *(f"{counts[column]:{max(len(column), 8)}}" for column in columns))
    return bool(total[FAILED])


if __name__ == "__main__":
    sys.exit(main())
