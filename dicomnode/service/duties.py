"""What a process does again and again, each on a thread of its own."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from time import monotonic

from ai_core.errors import PassingFault, ProductError
from dicomnode.logs import about

log = logging.getLogger(__name__)

_PAUSE_AFTER_ERROR_SECONDS = 2
_OVERDUE_SECONDS = 300


class Duties:
    def __init__(self) -> None:
        self._overdue_at: dict[Callable[[], None], float] = {}
        self._bells: dict[Callable[[], None], Event] = {}

    @contextmanager
    def every(self, seconds: float, duty: Callable[[], None]) -> Iterator[None]:
        stop, self._bells[duty] = Event(), Event()
        thread = Thread(target=self._repeat, args=(seconds, duty, stop), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            self.hasten(duty)
            thread.join()

    def hasten(self, duty: Callable[[], None]) -> None:
        """Ends its present wait."""
        if bell := self._bells.get(duty):
            bell.set()

    def check(self) -> None:
        if any(monotonic() > deadline for deadline in list(self._overdue_at.values())):
            raise PassingFault("stalled", "A periodic duty has not succeeded for minutes: see the log.")

    def _repeat(self, seconds: float, duty: Callable[[], None], stop: Event) -> None:
        failing = False  # an outage is logged once
        while not stop.is_set():
            if not failing:
                self._overdue_at[duty] = monotonic() + seconds + _OVERDUE_SECONDS
            try:
                duty()
            except Exception as error:
                if not failing and isinstance(error, ProductError):
                    log.warning("%s", error.message, extra=about(code=error.code))
                elif not failing:
                    log.exception("a periodic duty failed and will be tried again")
                failing = True
            else:
                failing = False
            self._bells[duty].wait(max(seconds, _PAUSE_AFTER_ERROR_SECONDS) if failing else seconds)
            self._bells[duty].clear()
