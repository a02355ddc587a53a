"""Study in, result objects out."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from io import BytesIO
from itertools import takewhile
from pathlib import Path
from time import perf_counter
from typing import Any

from pydicom import Dataset

from ai_core.errors import ProductError, UnsuitableInput
from ai_core.findings.document import as_json
from dicomnode.intake.attributes import text
from dicomnode.intake.calcium import calcium_candidates
from dicomnode.intake.identity import conflict_in
from dicomnode.intake.instances import Study, read_study
from dicomnode.intake.selection import Rejection, Selection, select
from dicomnode.intake.stacks import Stack
from dicomnode.processing.analyzer import Progress, VolumeAnalyzer
from dicomnode.processing.attempts import KEY_JOINT, Attempt, Attempts, analyse_in_turn
from dicomnode.processing.calcium import worth_trying
from dicomnode.processing.outcome import Ending, History, Outcome, ResultFile
from dicomnode.processing.verdicts import by_series, rejected, source_note, verdicts_on
from reporting import Results, RunInfo, build_not_analysed, build_results

_NO_HISTORY = History()


def process_study(
    paths: Iterable[Path],
    analyzer: VolumeAnalyzer,
    run: RunInfo,
    progress: Progress = lambda stage: None,
    history: History = _NO_HISTORY,
    series: str | None = None,
) -> Outcome:
    """Choose the CCTA among the files, analyse it and build its results. Nothing is written or sent.

    `series` is the Series Instance UID that the operator chose: no other is analysed, except for the calcium score.
    """
    started = perf_counter()
    progress("reading the headers")
    study = read_study(paths)
    selection = select(study, series)
    if conflict := conflict_in(study, selection):
        rejections = [Rejection.of(stack, conflict) for stack in selection.candidates]
        return _unsuitable(study, [*rejections, *selection.rejections], run, series, cause=rejections[0])
    used_key = history.used_key.split(KEY_JOINT)[0]
    other_choice = series is not None and all(stack.key != used_key for stack in selection.candidates)
    if not other_choice and _already_reported(selection, history):
        return Outcome(Ending.UNCHANGED, verdicts_on(selection, Attempts(), used_key))
    headers_s = perf_counter() - started

    attempts = analyse_in_turn(selection.candidates, analyzer, progress, selection.stacks)
    best = attempts.best
    if best is None:
        return _unsuitable(study, [*attempts.rejections, *selection.rejections], run, series)

    progress("building the results")
    analysed = perf_counter()
    note, part, unenhanced = source_note(best, attempts.analysed), best.stack.longest_part, best.calcium.used
    results = build_results(
        best.analysis,
        part.headers,
        replace(run, source_note=note),
        frames=(unenhanced.frame_numbers if unenhanced else {}) | part.frame_numbers,
        calcium_sources=unenhanced.headers if unenhanced else (),
    )
    objects, verdicts = _encoded(results), verdicts_on(selection, attempts, best.stack.key)
    findings = as_json(best.analysis)
    findings |= {"source": _source(best, note, study), "series": [asdict(verdict) for verdict in verdicts]}
    seconds = {"headers": headers_s, "decoding": attempts.decoding_s, "results": perf_counter() - analysed}
    findings["timings_s"] |= {stage: round(value, 2) for stage, value in seconds.items()}
    findings["timings_s"]["total"] = round(perf_counter() - started, 2)
    return Outcome(
        Ending.REPORTED,
        verdicts,
        input_key=best.key,
        tried_keys=(
            *(each.stack.key for each in attempts.analysed),
            *(each.key for each in attempts.rejections),
            *(best.stack.key + KEY_JOINT + each.key for each in (unenhanced, *best.calcium.refused) if each),
        ),
        incomplete=selection.incomplete or best.incomplete,
        findings=findings,
        objects=objects,
    )


def warm_up() -> None:
    """Loads what the first results would wait for: highdicom's tables of the standard take a second."""
    source = Dataset()
    source.StudyInstanceUID = "1.2"
    build_not_analysed("", source, RunInfo("warm-up"))


def explain_failure(paths: Iterable[Path], error: ProductError, run: RunInfo, series: str | None = None) -> Outcome:
    """The outcome of a study whose processing broke down. Only headers are read, since pixels may be the cause."""
    selection = select(read_study(paths), series)
    if not selection.candidates:
        return Outcome(Ending.FAILED, error=error)
    rejections = [Rejection.of(stack, UnsuitableInput(error.code, error.message)) for stack in selection.candidates]
    verdicts = by_series(rejected([*rejections, *selection.rejections]))
    return replace(_not_analysed(rejections[0], run), ending=Ending.FAILED, error=error, series=verdicts)


def _already_reported(selection: Selection, history: History) -> bool:
    """Whether going through the candidates again would meet no stack that earlier reports have not seen."""
    for stack in selection.candidates:
        used = stack.key == history.used_key.split(KEY_JOINT)[0]
        if stack.key not in history.tried_keys or (used and _has_new_calcium_scan(selection, stack, history)):
            return False
        if used and history.conclusive:
            break
    return bool(selection.candidates)


def _has_new_calcium_scan(selection: Selection, ccta: Stack, history: History) -> bool:
    keys = (ccta.key + KEY_JOINT + each.key for each in worth_trying(calcium_candidates(selection.stacks, ccta)))
    return not history.tried_keys.issuperset(takewhile(lambda key: key != history.used_key, keys))


def _unsuitable(
    study: Study, rejections: list[Rejection], run: RunInfo, chosen: str | None, cause: Rejection | None = None
) -> Outcome:
    if not rejections:
        ignored = "".join(f" {count} left out: {reason}" for reason, count in study.ignored.most_common())
        return Outcome(Ending.SKIPPED, error=UnsuitableInput("no_images", f"No DICOM image was found.{ignored}"))
    verdicts = by_series(rejected(rejections))
    causes = [each for each in rejections if chosen in (None, text(each.header, "SeriesInstanceUID"))]
    if not causes:
        error = UnsuitableInput("no_such_series", "The chosen series is not among the study's images.")
        return Outcome(Ending.SKIPPED, verdicts, error=error)
    return replace(
        _not_analysed(cause or max(causes, key=lambda rejection: rejection.weight), run),
        series=verdicts,
        incomplete=any(rejection.incomplete for rejection in causes),
    )


def _not_analysed(cause: Rejection, run: RunInfo) -> Outcome:
    if not cause.looks_like_ccta:
        return Outcome(Ending.SKIPPED, input_key=cause.key, error=cause.error)
    results = build_not_analysed(cause.error.message, cause.header, run)
    return Outcome(Ending.REFUSED, input_key=cause.key, error=cause.error, objects=_encoded(results))


def _source(attempt: Attempt, note: str, study: Study) -> dict[str, Any]:
    stack, unenhanced = attempt.stack, attempt.calcium.used
    return {
        "study_instance_uid": text(stack.header, "StudyInstanceUID"),
        "series_instance_uid": text(stack.header, "SeriesInstanceUID"),
        "slices": len(stack.longest_part.frames),
        "slice_thickness_mm": round(stack.thickness_mm, 3),
        "slice_spacing_mm": round(stack.spacing_mm, 3),
        "phase_percent": stack.phase_percent,
        "has_gap": stack.has_gap,
        "cut_short": bool(attempt.analysis.cut_short),
        "calcium_series_instance_uid": unenhanced and text(unenhanced.header, "SeriesInstanceUID"),
        "files_left_out": dict(study.ignored),
        "note": note,
    }


def _encoded(results: Results) -> tuple[ResultFile, ...]:
    files = []
    for dataset in results.objects:
        dataset.save_as(buffer := BytesIO(), enforce_file_format=True)
        uids = (text(dataset, keyword) for keyword in ("SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID"))
        files.append(ResultFile(buffer.getvalue(), *uids))
    return tuple(files)
