"""Findings as a table for the terminal."""

from typing import Any

from dicomnode.cli.terminal import print_table, say


def print_findings(findings: dict[str, Any]) -> None:
    plaques = {lesion["segment"]: lesion["plaque"] for lesion in reversed(findings["lesions"])}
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
    say("", findings["cad_rads"]["text"], *findings["notes"], findings["source"]["note"])
    say(f"For research use; unverified. {findings['model']['trained_on']}")
