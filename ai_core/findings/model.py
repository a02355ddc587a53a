"""Which weights made the findings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelInfo:
    name: str
    checksum: str  # SHA-256 in hex; changes with the weights
    trained_on: str  # one ASCII sentence, for every result
    evaluated_on_patients: bool
    evaluated_on: str = ""  # which patients, in ASCII
