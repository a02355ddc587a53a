"""Study in, result objects out."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from io import BytesIO
from pathlib import Path
from time import perf_counter
from typing import Any

from pydicom import Dataset

from ai_core.errors import ProductError, UnsuitableInput
from ai_core.findings.document import as_json
from dicomnode.intake.instances import Study, is_ct, patient_identity, read_study, series_number, text
from dicomnode.intake.selection import Rejection, Selection, select
from dicomnode.intake.stacks import Stack
from dicomnode.processing.analyzer import Progress, VolumeAnalyzer
from dicomnode.processing.attempts import Attempt, Attempts, analyse_in_turn
from dicomnode.processing.outcome import Ending, History, Outcome, ResultFile, SeriesVerdict
from reporting import Results, RunInfo, build_not_analysed, build_results

_NO_HISTORY = History()


def process_study(
    paths: Iterable[Path],
    analyzer: VolumeAnalyzer,
    run: RunInfo,
    progress: Progress = lambda stage: None,
    history: History = _NO_HISTORY,
) -> Outcome:
    """Choose the CCTA among the files, analyse it and build its results. Nothing is written or sent."""
    started = perf_counter()
    progress("reading the headers")
    study = read_study(paths)
    selection = select(study)
    if conflict := conflict_in(study, selection):
        rejections = [Rejection.of(stack, conflict) for stack in selection.candidates]
        return _unsuitable(study, [*rejections, *selection.rejections], run, cause=rejections[0])
    if _already_reported(selection.candidates, history):
        return Outcome(Ending.UNCHANGED, _verdicts(selection, Attempts(), history.used_key))
    headers_s = perf_counter() - started

    attempts = analyse_in_turn(selection.candidates, analyzer, progress)
    best = attempts.best
    if best is None:
        return _unsuitable(study, [*attempts.rejections, *selection.rejections], run)

    progress("building the results")
    analysed = perf_counter()
    note = _source_note(best.stack, len(attempts.analysed))
    part = best.stack.longest_part
    results = build_results(best.analysis, part.headers, replace(run, source_note=note), frames=part.frame_numbers)
    objects, verdicts = _encoded(results), _verdicts(selection, attempts, best.stack.key)
    findings = as_json(best.analysis)
    findings |= {"source": _source(best, note), "series": [asdict(verdict) for verdict in verdicts]}
    seconds = {"headers": headers_s, "decoding": attempts.decoding_s, "results": perf_counter() - analysed}
    findings["timings_s"] |= {stage: round(value, 2) for stage, value in seconds.items()}
    findings["timings_s"]["total"] = round(perf_counter() - started, 2)
    return Outcome(
        Ending.REPORTED,
        verdicts,
        input_key=best.stack.key,
        tried_keys=(*(each.stack.key for each in attempts.analysed), *(each.key for each in attempts.rejections)),
        incomplete=selection.incomplete or best.incomplete,
        findings=findings,
        objects=objects,
    )


def explain_failure(paths: Iterable[Path], error: ProductError, run: RunInfo) -> Outcome:
    """The outcome of a study whose processing broke down. Only headers are read, since pixels may be the cause."""
    selection = select(read_study(paths))
    if not selection.candidates:
        return Outcome(Ending.FAILED, error=error)
    rejections = [Rejection.of(stack, UnsuitableInput(error.code, error.message)) for stack in selection.candidates]
    series = _by_series(_rejected([*rejections, *selection.rejections]))
    return replace(_not_analysed(rejections[0], run), ending=Ending.FAILED, error=error, series=series)


def conflict_in(study: Study, selection: Selection) -> UnsuitableInput | None:
    study_uids = {text(header, "StudyInstanceUID") for stack in selection.candidates for header in stack.headers}
    if len(study_uids) > 1:
        return UnsuitableInput("several_studies", f"{len(study_uids)} studies have thin CT slices: give one at a time.")
    headers = (instance.header for instance in study.instances if is_ct(instance.header))
    if len({patient_identity(header) for header in headers if text(header, "StudyInstanceUID") in study_uids}) > 1:
        return UnsuitableInput("patient_conflict", "The images of the study name different patients.")
    return None


def _already_reported(candidates: Sequence[Stack], history: History) -> bool:
    """Whether going through the candidates again would meet no stack that earlier reports have not seen."""
    for stack in candidates:
        if stack.key not in history.tried_keys:
            return False
        if stack.key == history.used_key and history.conclusive:
            break
    return bool(candidates)


def _unsuitable(study: Study, rejections: list[Rejection], run: RunInfo, cause: Rejection | None = None) -> Outcome:
    if not rejections:
        ignored = "".join(f" {count} left out: {reason}" for reason, count in study.ignored.most_common())
        return Outcome(Ending.SKIPPED, error=UnsuitableInput("no_images", f"No DICOM image was found.{ignored}"))
    return replace(
        _not_analysed(cause or max(rejections, key=lambda rejection: rejection.weight), run),
        series=_by_series(_rejected(rejections)),
        incomplete=any(rejection.incomplete for rejection in rejections),
    )


def _not_analysed(cause: Rejection, run: RunInfo) -> Outcome:
    if not cause.looks_like_ccta:
        return Outcome(Ending.SKIPPED, input_key=cause.key, error=cause.error)
    results = build_not_analysed(cause.error.message, cause.header, run)
    return Outcome(Ending.REFUSED, input_key=cause.key, error=cause.error, objects=_encoded(results))


def _verdicts(selection: Selection, attempts: Attempts, used_key: str) -> tuple[SeriesVerdict, ...]:
    analysed = {attempt.stack.key for attempt in attempts.analysed}
    rejected = {rejection.key for rejection in attempts.rejections}
    verdicts = []
    for stack in sorted(selection.candidates, key=lambda stack: (stack.key != used_key, stack.key not in analysed)):
        if stack.key == used_key:
            verdicts.append(_verdict(stack.header, "used", f"{_describe(stack)}."))
        elif stack.key in analysed:
            verdicts.append(_verdict(stack.header, "not_readable", "Analysed, but no more readable than the one used."))
        elif stack.key not in rejected:
            flaw = "Slices are missing" if stack.has_gap else "Another series suits better"
            verdicts.append(_verdict(stack.header, "not_chosen", f"{flaw} ({_describe(stack)})."))
    return _by_series([*verdicts, *_rejected([*attempts.rejections, *selection.rejections])])


def _rejected(rejections: list[Rejection]) -> list[SeriesVerdict]:
    weightiest_first = sorted(rejections, key=lambda rejection: rejection.weight, reverse=True)
    return [_verdict(each.header, each.error.code, each.error.message) for each in weightiest_first]


def _by_series(verdicts: list[SeriesVerdict]) -> tuple[SeriesVerdict, ...]:
    """The first verdict on each series, by series number."""
    first = {verdict.series_instance_uid: verdict for verdict in reversed(verdicts)}
    return tuple(sorted(first.values(), key=lambda verdict: (verdict.number or 0, verdict.series_instance_uid)))


def _verdict(header: Dataset, code: str, reason: str) -> SeriesVerdict:
    uid, description = text(header, "SeriesInstanceUID"), text(header, "SeriesDescription")
    return SeriesVerdict(uid, series_number(header), description, code, reason)


def _describe(stack: Stack) -> str:
    phase = f", phase {stack.phase_percent:g} %" if stack.gated else ""
    return f"{len(stack.longest_part.frames)} slices of {stack.thickness_mm:.3g} mm{phase}"


def _source_note(stack: Stack, analysed: int) -> str:
    number = series_number(stack.header)
    series = "an unnumbered series" if number is None else f"series {number}"
    choice = f", the most readable of {analysed} reconstructions tried" if analysed > 1 else ""
    return f"Analysed {series}: {_describe(stack)}{choice}."


def _source(attempt: Attempt, note: str) -> dict[str, Any]:
    stack = attempt.stack
    return {
        "study_instance_uid": text(stack.header, "StudyInstanceUID"),
        "series_instance_uid": text(stack.header, "SeriesInstanceUID"),
        "slices": len(stack.longest_part.frames),
        "slice_thickness_mm": round(stack.thickness_mm, 3),
        "slice_spacing_mm": round(stack.spacing_mm, 3),
        "phase_percent": stack.phase_percent,
        "has_gap": stack.has_gap,
        "cut_short": bool(attempt.analysis.cut_short),
        "note": note,
    }


def _encoded(results: Results) -> tuple[ResultFile, ...]:
    files = []
    for dataset in results.objects:
        dataset.save_as(buffer := BytesIO(), enforce_file_format=True)
        uids = (text(dataset, keyword) for keyword in ("SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID"))
        files.append(ResultFile(buffer.getvalue(), *uids))
    return tuple(files)
