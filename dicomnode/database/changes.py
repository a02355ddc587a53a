"""How one run's findings differ from another's."""

from collections.abc import Iterator
from typing import Any

Findings = dict[str, Any]


def segment_grade(segment: dict[str, Any]) -> int | str:
    """The percentage, or why there is none: what was not read must never look like 0."""
    grade: int | str = segment["status"] if segment["stenosis_percent"] is None else segment["stenosis_percent"]
    return grade


def changes(before: Findings | None, after: Findings | None) -> list[dict[str, Any]]:
    """What differs, with both values. Where only one run has findings, that is all there is to say."""
    old, new = dict(_facts(before)), dict(_facts(after))
    names = (old | new) if before and after else ["CAD-RADS"]
    return [
        {"what": name, "before": old.get(name), "after": new.get(name)}
        for name in names
        if old.get(name) != new.get(name)
    ]


def _facts(findings: Findings | None) -> Iterator[tuple[str, Any]]:
    if not findings:
        return
    yield "CAD-RADS", findings["cad_rads"]["text"].removeprefix("CAD-RADS ")
    yield "Dominance", findings["dominance"]
    yield "Agatston", findings["agatston"]
    for segment in findings["segments"]:
        grade = segment_grade(segment)
        yield segment["name"], grade if isinstance(grade, str) else f"{grade} %"
    yield "Series", findings["source"]["series_instance_uid"]
    yield "Phase", findings["source"]["phase_percent"]
    yield "Model", f"{findings['model']['name']} ({findings['model']['checksum'][:8]})"
