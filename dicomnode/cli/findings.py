"""Findings as a table for the terminal."""

from collections.abc import Iterator
from typing import Any

from dicomnode.cli.terminal import print_table, say


def _burden(findings: dict[str, Any]) -> Iterator[str]:
    """Nothing for a run of a release that reported none of it."""
    if calcium := findings.get("calcium"):
        arteries = ", ".join(f"{artery} {score}" for artery, score in calcium["arteries"].items())
        yield f"Agatston score {findings['agatston']} ({arteries})."
    elif why := findings.get("agatston_missing"):
        yield f"No Agatston score. {why}"
    if plaque := findings.get("plaque_mm3"):
        involved, volume = findings["segment_involvement_score"], plaque["total"]
        yield f"Segment involvement score {involved}; {volume} mm3 of plaque in the graded segments."


def print_findings(findings: dict[str, Any]) -> None:
    plaques = {
        lesion["segment"]: "in stent" if lesion.get("in_stent") else lesion["plaque"]
        for lesion in reversed(findings["lesions"])
    }
    print_table(
        ("SCCT", "Segment", "Status", "Stenosis", "Plaque", "Remark"),
        (
            (
                segment["number"],
                segment["name"],
                segment["status"].replace("_", " "),
                "" if segment["stenosis_percent"] is None else f"{segment['stenosis_percent']} %",
                plaques.get(segment["number"], "").replace("_", "-"),
                segment["reason"],
            )
            for segment in findings["segments"]
            if segment["status"] != "absent"
        ),
    )
    say("", findings["cad_rads"]["text"], *findings["notes"], *_burden(findings), findings["source"]["note"])
    say(f"For research use; unverified. {findings['model']['trained_on']}")


def print_changes(changes: list[dict[str, Any]]) -> None:
    if changes:
        print_table(("Changed", "Previous run", "This run"), ([*each.values()] for each in changes))
    else:
        say("Nothing changed from the previous run.")
