"""Scans with lumen masks, as cubes for the vessel network."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ai_core.analyzer import Analyzer
from ai_core.errors import UnsuitableInput
from ai_core.evaluation.cache import digest, fingerprint
from ai_core.evaluation.reads import Read
from ai_core.training.mask_patches import mask_patches
from ai_core.training.samples import VesselPatch, cached
from dicomnode.intake import nifti
from dicomnode.intake.instances import find_files
from dicomnode.processing.analyzer import Progress
from dicomnode.research.parallel import each
from dicomnode.research.scans import read_scan
from dicomnode.research.sources import Source


def patches_of(
    pairs: Sequence[tuple[Path, Path]], analyzer: Analyzer, work: Path, progress: Progress
) -> tuple[list[VesselPatch], list[str]]:
    """The cubes of every scan and mask, and the scans' fingerprints."""

    def load(pair: tuple[Path, Path]) -> tuple[list[VesselPatch], str]:
        files = Source("", (*find_files(pair[0]), pair[1]), Read())
        folder = work / "masks" / digest(files.key, analyzer.model.checksum)

        def make() -> Iterator[VesselPatch]:
            scan = read_scan(pair[0])
            folder.with_suffix(".txt").write_text(fingerprint(scan))
            yield from mask_patches(scan, nifti.read_nifti(pair[1]), analyzer.engine)

        try:
            return cached(VesselPatch, folder, make), folder.with_suffix(".txt").read_text()
        except UnsuitableInput as error:
            raise UnsuitableInput(error.code, f"{pair[0].name} with {pair[1].name}: {error.message}") from error

    loaded = each(load, pairs, "masks read", progress)
    return [patch for patches, _ in loaded for patch in patches], [scan for _, scan in loaded]
