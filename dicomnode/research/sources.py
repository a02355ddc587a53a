"""A site's studies with their reads, from a folder or from the node's database, and their MPRs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy.orm import Session

from ai_core.analyzer import Analyzer
from ai_core.errors import UnsuitableInput
from ai_core.evaluation.cache import NOTHING_TRACED, Notes, StudyCache, digest, fingerprint
from ai_core.evaluation.reads import Read, ReadStudy
from ai_core.findings.analysis import Analysis
from ai_core.findings.tree import CoronaryTree
from ai_core.geometry.volume import Volume
from ai_core.grading.straightened import Straightened
from dicomnode.database.images import image_paths, lacks_images
from dicomnode.database.reviews import latest_reads
from dicomnode.intake import nifti
from dicomnode.intake.attributes import text
from dicomnode.intake.instances import find_files, read_study
from dicomnode.intake.selection import select as select_stacks
from dicomnode.processing.analyzer import Progress
from dicomnode.processing.attempts import analyse_in_turn
from dicomnode.processing.study import conflict_in
from dicomnode.research.parallel import each
from dicomnode.research.reads_csv import Reads, bad_reads

_MASK_SUFFIX = re.compile(r"[._-](label|mask|seg)$")


@dataclass(frozen=True)
class Source:
    name: str
    files: tuple[Path, ...]  # DICOM, or one NIfTI file
    read: Read
    patient: str = ""  # by default the DICOM Patient ID, or else the name

    @property
    def key(self) -> str:
        """Changes with its files."""
        return digest(
            [(str(file.resolve()), (status := file.stat()).st_size, status.st_mtime_ns) for file in self.files]
        )


def _name(text: str) -> str:
    return nifti.SUFFIX.sub("", text).casefold().removesuffix(".img")


def studies_in(folder: Path) -> dict[str, list[Path]]:
    """Its folders and NIfTI files, by their names without extension or letter case."""
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and (path.is_dir() or nifti.is_nifti(path)):
            found.setdefault(_name(path.name), []).append(path)
    return found


def folder_sources(folder: Path, reads: Reads, csv_path: Path) -> list[Source]:
    found, sources, problems = studies_in(folder), [], []
    rows: dict[Path, int] = {}
    for row in reads.rows:
        paths = found.get(_name(row.study), [])
        if len(paths) != 1:
            what = " and ".join(path.name for path in paths) or "no folder or NIfTI file"
            problems.append(f"row {row.number}: {row.study!r} matches {what} in {folder}")
        elif (first := rows.setdefault(paths[0], row.number)) != row.number:
            problems.append(f"row {row.number}: it names the same study as row {first}")
        elif row.read.category is not None or row.read.segments:
            sources.append(Source(paths[0].name, tuple(find_files(paths[0])), row.read, row.patient))
    if problems:
        raise bad_reads(csv_path, problems)
    return sources


def reviewed_sources(session: Session, data_dir: Path) -> list[Source]:
    sources = []
    for case, read in latest_reads(session):
        if not lacks_images(session, case):
            sources.append(
                Source(f"case {case.id}", tuple(data_dir / each for each in image_paths(session, case)), read)
            )
    return sources


def masked_scans(folder: Path, masks: Path) -> list[tuple[Path, Path]]:
    """Each scan with its mask, which has its name, perhaps followed by .label, .mask or .seg."""
    scans, pairs = studies_in(folder), []
    for name, (mask, *_) in studies_in(masks).items():
        if nifti.is_nifti(mask) and (_MASK_SUFFIX.search(name) or not masks.samefile(folder)):
            if len(matches := scans.get(_MASK_SUFFIX.sub("", name), [])) != 1:
                raise UnsuitableInput("bad_mask", f"The mask {mask.name} matches {len(matches)} studies in {folder}.")
            pairs.append((matches[0], mask))
    if not pairs:
        raise UnsuitableInput("bad_mask", f"{masks} holds no NIfTI mask that is named after a study.")
    return pairs


@dataclass
class _Recorder:
    """Analyses as the node does, and keeps what each analysis was made from."""

    analyzer: Analyzer
    made_from: dict[CoronaryTree, tuple[Straightened, str]] = field(default_factory=dict)

    def analyze(self, volume: Volume, progress: Progress | None = None) -> Analysis:
        study = self.analyzer.straighten(volume)
        self.made_from[study.labelled.tree] = study, fingerprint(volume)
        return self.analyzer.grade(study)

    def score_calcium(self, analysis: Analysis, volume: Volume, unenhanced: Volume, thickness_mm: float) -> Analysis:
        return self.analyzer.score_calcium(analysis, volume, unenhanced, thickness_mm)


def _straightened(source: Source, analyzer: Analyzer) -> tuple[Straightened, Notes]:
    if len(source.files) == 1 and nifti.is_nifti(source.files[0]):
        volume = nifti.load_ct(source.files[0])
        return analyzer.straighten(volume), {"fingerprint": fingerprint(volume)}
    study, recorder = read_study(source.files), _Recorder(analyzer)
    selection = select_stacks(study)
    if conflict := conflict_in(study, selection):
        raise conflict
    attempts = analyse_in_turn(selection.candidates, recorder, lambda stage: None)
    if not (best := attempts.best):
        cause = max([*attempts.rejections, *selection.rejections], key=lambda each: each.weight, default=None)
        raise cause.error if cause else UnsuitableInput("no_images", "No DICOM image was found.")
    if best.stack.has_gap:
        raise UnsuitableInput("gap", "Slices are missing from the series.")
    straightened, voxels = recorder.made_from[best.analysis.tree]
    return straightened, {"fingerprint": voxels, "patient": text(best.stack.header, "PatientID")}


def read_studies(
    sources: Sequence[Source], analyzer: Analyzer, work: Path, progress: Progress, warn: Callable[[str], None]
) -> list[ReadStudy]:
    """One for each source. A study that the node would refuse has no tree, so it teaches nothing and scores as N."""
    cache = StudyCache(work, analyzer.bundle)

    def load(source: Source) -> ReadStudy:
        try:
            study, notes = cache.get(source.key, lambda: _straightened(source, analyzer))
        except UnsuitableInput as error:
            warn(f"{source.name} cannot be analysed ({error.code}): {error.message}")
            study, notes = NOTHING_TRACED, {"fingerprint": source.key}
        patient = source.patient or notes.get("patient") or source.name
        return ReadStudy(patient.casefold(), notes["fingerprint"], study, source.read)

    return each(load, sources, "studies traced", progress)
