"""A long-lived child process that keeps the models warm, and can be stopped when a study hangs or crashes it."""

import gc
import logging
import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from ai_core.errors import PassingFault, ProductError
from dicomnode.loading import for_good
from dicomnode.logs import LogFormat, configure_logging
from dicomnode.processing.analyzer import VolumeAnalyzer
from dicomnode.processing.outcome import History, Outcome
from reporting import RunInfo

log = logging.getLogger(__name__)

LoadAnalyzer = Callable[[Path | None], VolumeAnalyzer]  # for a bundle, or for the active one; must be picklable
_LOAD_SECONDS = 600


@dataclass(frozen=True)
class Job:
    paths: tuple[Path, ...]
    run: RunInfo
    history: History
    failure: ProductError | None = None  # when set, only the page that explains it is wanted
    series: str | None = None  # the operator's choices
    bundle: Path | None = None


class Stopping(Exception):
    """The node is shutting down. The work was not at fault."""


class AnalysisProcess:
    """Takes one job at a time, and starts a new child whenever the last one has gone."""

    def __init__(self, load_analyzer: LoadAnalyzer, timeout_s: float, log_format: LogFormat = "text") -> None:
        self._load_analyzer, self._timeout_s, self._log_format = load_analyzer, timeout_s, log_format
        self._child: BaseProcess | None = None
        self._pipe: Connection
        self._one_job, self._child_lock = Lock(), Lock()
        self._stopped = False

    def start(self) -> None:
        """Returns once the models are loaded, or raises what kept them from loading."""
        context = multiprocessing.get_context("spawn")  # neither threads nor CUDA survive a fork
        with self._child_lock:
            if self._stopped:
                raise Stopping
            self._pipe, far_end = context.Pipe()
            child = context.Process(target=_serve, args=(far_end, self._load_analyzer, self._log_format), daemon=True)
            child.start()
            self._child = child
            far_end.close()
        try:
            self._answer(_LOAD_SECONDS)
        except ProductError as error:
            self._kill()
            raise PassingFault(error.code, error.message) from error

    def run(self, job: Job) -> Outcome:
        """Raises PassingFault when another try may succeed, and another ProductError when the study is to blame."""
        with self._one_job:
            child = self._child
            if child is None or not child.is_alive():
                self.start()
            with suppress(OSError):  # a dead child shows in the answer
                self._pipe.send(job)
            outcome: Outcome = self._answer(self._timeout_s)
            return outcome

    def stop(self) -> None:
        self._stopped = True
        self._kill()

    def _answer(self, timeout_s: float) -> Any:
        try:
            if not self._pipe.poll(timeout_s):
                self._kill()
                raise ProductError("analysis_timeout", f"The analysis was stopped after {timeout_s:g} seconds.")
            answer = self._pipe.recv()
        except EOFError, OSError:
            self._kill()
            if self._stopped:
                raise Stopping from None
            raise ProductError("analysis_crashed", "The analysis process ended unexpectedly.") from None
        if isinstance(answer, ProductError):
            raise answer
        return answer

    def _kill(self) -> None:
        with self._child_lock:
            if self._child is not None:
                self._child.kill()
                self._child.join()
                self._child = None


def _serve(pipe: Connection, load_analyzer: LoadAnalyzer, log_format: LogFormat) -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM):  # they may reach the whole group; the node decides
        signal.signal(signal_number, signal.SIG_IGN)
    Thread(target=_exit_with_parent, daemon=True).start()
    configure_logging(log_format=log_format)
    analyzer_for = lru_cache(maxsize=2)(load_analyzer)
    try:
        with for_good():
            from dicomnode.processing.study import warm_up

            analyzer_for(None)
            warm_up()
    except Exception as error:
        pipe.send(_as_product_error(error))
        return
    with suppress(EOFError, BrokenPipeError):
        pipe.send(None)
        while True:
            pipe.send(carry_out(pipe.recv(), analyzer_for))
            gc.collect()


def carry_out(job: Job, analyzer_for: LoadAnalyzer) -> Outcome | ProductError:
    from dicomnode.processing.study import explain_failure, process_study  # the node itself needs none of this

    try:
        if job.failure:
            return explain_failure(job.paths, job.failure, job.run, job.series)
        return process_study(job.paths, analyzer_for(job.bundle), job.run, history=job.history, series=job.series)
    except Exception as error:
        return _as_product_error(error)


def _as_product_error(error: Exception) -> ProductError:
    if isinstance(error, ProductError):
        return error
    if isinstance(error, MemoryError):
        return PassingFault("out_of_memory", "There was not enough memory for the analysis.")
    if isinstance(error, OSError) and error.errno:
        return PassingFault("storage_fault", f"A file could not be read (error number {error.errno}).")
    log.error("internal error in the analysis", exc_info=error)
    return ProductError("internal_error", f"The analysis met an internal error ({type(error).__name__}).")


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
