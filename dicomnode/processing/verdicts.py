"""In words: which series were used, and why each other one was not."""

from pydicom import Dataset

from dicomnode.intake.attributes import text
from dicomnode.intake.calcium import calcium_candidates
from dicomnode.intake.instances import series_number
from dicomnode.intake.selection import Rejection, Selection
from dicomnode.intake.stacks import Stack
from dicomnode.processing.attempts import Attempt, Attempts
from dicomnode.processing.calcium import CalciumSource, ruled_out
from dicomnode.processing.outcome import SeriesVerdict


def verdicts_on(selection: Selection, attempts: Attempts, used_key: str) -> tuple[SeriesVerdict, ...]:
    analysed = {attempt.stack.key: attempt for attempt in attempts.analysed}
    refused = {rejection.key for rejection in attempts.rejections}
    verdicts = []
    for stack in sorted(selection.candidates, key=lambda stack: (stack.key != used_key, stack.key not in analysed)):
        if stack.key == used_key:
            verdicts.append(_verdict(stack.header, "used", f"{_describe(stack)}."))
        elif stack.key in analysed:
            verdicts.append(_passed_over(analysed[stack.key], analysed[used_key]))
        elif stack.key not in refused:
            flaw = "Slices are missing" if stack.has_gap else "Another series suits better"
            verdicts.append(_verdict(stack.header, "not_chosen", f"{flaw} ({_describe(stack)})."))
    used = next((stack for stack in selection.candidates if stack.key == used_key), None)
    unread = CalciumSource(None, ruled_out(calcium_candidates(selection.stacks, used)) if used else {})
    calcium = _on_calcium(attempts.best.calcium if attempts.best else unread)
    return by_series([*verdicts[:1], *calcium, *verdicts[1:], *rejected([*attempts.rejections, *selection.rejections])])


def _passed_over(attempt: Attempt, used: Attempt) -> SeriesVerdict:
    found = f"Analysed ({_describe(attempt.stack)}) as {attempt.analysis.cad_rads.text}"
    if attempt.readability > used.readability:
        return _verdict(attempt.stack.header, "not_chosen", f"{found}; the one used shows a worse stenosis.")
    return _verdict(attempt.stack.header, "not_readable", f"{found}; no more readable than the one used.")


def _on_calcium(source: CalciumSource) -> list[SeriesVerdict]:
    used = [_verdict(stack.header, "used_for_calcium", f"{_describe(stack)}.") for stack in (source.used,) if stack]
    return used + [_verdict(stack.header, "not_scored", reason) for stack, reason in source.refused.items()]


def rejected(rejections: list[Rejection]) -> list[SeriesVerdict]:
    weightiest_first = sorted(rejections, key=lambda rejection: rejection.weight, reverse=True)
    return [_verdict(each.header, each.error.code, each.error.message) for each in weightiest_first]


def by_series(verdicts: list[SeriesVerdict]) -> tuple[SeriesVerdict, ...]:
    """The first verdict on each series, by series number."""
    first = {verdict.series_instance_uid: verdict for verdict in reversed(verdicts)}
    return tuple(sorted(first.values(), key=lambda verdict: (verdict.number or 0, verdict.series_instance_uid)))


def _verdict(header: Dataset, code: str, reason: str) -> SeriesVerdict:
    uid, description = text(header, "SeriesInstanceUID"), text(header, "SeriesDescription")
    return SeriesVerdict(uid, series_number(header), description, code, reason)


def _describe(stack: Stack) -> str:
    given = ((stack.phase_percent, "%"), (stack.delay_ms, "ms"))
    phase = next((f", phase {value:g} {unit}" for value, unit in given if value is not None), "")
    return f"{len(stack.longest_part.frames)} slices of {stack.thickness_mm:.3g} mm{phase}"


def _series(stack: Stack) -> str:
    number = series_number(stack.header)
    return f"{'an unnumbered series' if number is None else f'series {number}'}: {_describe(stack)}"


def source_note(attempt: Attempt, analysed: list[Attempt]) -> str:
    calcium = f" Calcium scored on {_series(attempt.calcium.used)}." if attempt.calcium.used else ""
    clearest = all(attempt.readability >= other.readability for other in analysed)
    why = "the most readable" if clearest else "with the worst stenosis"
    choice = f", {why} of {len(analysed)} reconstructions tried" if len(analysed) > 1 else ""
    return f"Analysed {_series(attempt.stack)}{choice}.{calcium}"
