"""What the workflow engine needs to know of a kind of work."""

from dataclasses import dataclass
from typing import Protocol

from ai_core.errors import PassingFault

INTERRUPTED = PassingFault("interrupted", "The work broke off without a result.")


@dataclass(frozen=True)
class Task:
    """One attempt at the work that a row asks for."""

    row_id: int
    attempt: int
    lane: str  # tasks of a lane are done one at a time, and never hold up another lane


class Work(Protocol):
    def due(self) -> list[Task]:
        """The tasks that are under way, and those that are next, the most urgent first."""

    def perform(self, row_id: int, attempt: int) -> None:
        """Do the task and record how it went. Does nothing when the row has moved on, so it may be called twice."""

    def abandon(self, row_id: int, attempt: int) -> None:
        """Count a failure for a task whose workflow ended without recording anything."""
