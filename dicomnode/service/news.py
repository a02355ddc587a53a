"""What a case's earlier runs have told, and so which outcomes deserve to be a new one."""

from dicomnode.database.tables import Case, Run
from dicomnode.processing.outcome import Ending, History, Outcome
from reporting import PreviousResult


def replaced(case: Case) -> tuple[PreviousResult, ...]:
    """The leading object of the latest run that made any, unless shadow mode kept them here."""
    leading = [run.objects[0] for run in case.runs if run.objects and (run.deliveries or not run.shadow)]
    return tuple(
        PreviousResult(case.study_instance_uid, each.series_instance_uid, each.sop_instance_uid, each.sop_class_uid)
        for each in leading[-1:]
    )


def _reports(case: Case) -> list[Run]:
    """The reports that count. A "Not analysed" page replaces those before it."""
    reports: list[Run] = []
    for run in case.runs:
        if run.ending is Ending.REPORTED:
            reports.append(run)
        elif run.objects:
            reports.clear()
    return reports


def history(case: Case) -> History:
    if not (reports := _reports(case)):
        return History()
    tried_keys = frozenset(key for run in reports for key in run.tried_keys)
    return History(reports[-1].input_key or "", reports[-1].category != "N", tried_keys)


def is_news(case: Case, outcome: Outcome) -> bool:
    """Whether the outcome of an automatic run tells anything that the earlier runs have not told."""
    if outcome.ending is Ending.REPORTED:
        return all(run.input_key != outcome.input_key for run in _reports(case))
    if outcome.ending in (Ending.UNCHANGED, Ending.SKIPPED):
        return False
    last, error = case.last_run, outcome.error
    return not (last and error and (last.input_key, last.code) == (outcome.input_key, error.code))
