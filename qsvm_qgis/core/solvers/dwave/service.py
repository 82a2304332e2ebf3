"""D-Wave's Solver API through Ocean's client, with retries, and waits that can be cancelled.

Ocean's own retries are off. They skip HTTP 503 and every submission, and go on after a cancel.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import dimod
import numpy as np
from dwave.cloud import Client, api
from dwave.cloud.computation import Future
from dwave.cloud.exceptions import ConfigFileError
from dwave.cloud.solver import StructuredSolver

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.dwave import faults
from qsvm_qgis.core.solvers.dwave.answers import Answer, AnswerStore

Result = TypeVar("Result")

RETRY_PAUSES = (0.25, 1.0, 3.0, 8.0)  # seconds: long enough for a brief outage to end
_TICK = 0.05  # seconds between checks for a cancel
_CLOSING_SECONDS = 0.7  # so that a cancel takes under a second
# dwave.conf overrides these. The order is DWaveSampler's; Ocean's client would wait for ever.
_DEFAULTS = {
    "solver": {"order_by": "-num_active_qubits"},
    "polling_timeout": 600,
    "request_timeout": 30,
    "http_retry_total": 0,
}
# A long poll cannot be interrupted, and a cached working graph or status may be stale.
_FIXED = {
    "poll_strategy": "backoff",
    "poll_backoff_min": 0.02,
    "poll_backoff_max": 0.4,
    "cache_enabled": False,
}


@dataclass(frozen=True)
class Job:
    """One submission. `ising` is called only if it has to be sent."""

    key: str
    ising: Callable[[], dimod.BQM]
    qubits: Sequence[int]
    parameters: dict[str, Any]

    @property
    def label(self) -> str:
        return f"QSVM for QGIS {self.key}"


class Service:
    qpu: StructuredSolver

    def __init__(self, store: AnswerStore) -> None:
        self._store = store
        self._client: Any = None
        self._request: threading.Thread | None = None
        self._unanswered: dict[Future, Job] = {}
        # Ocean's debug messages hold the token, and any plugin may have turned such logging on.
        self._filter = lambda record: record.levelno > logging.DEBUG
        names = [name for name in list(logging.root.manager.loggerDict) if name.startswith("dwave")]
        self._loggers = [logging.getLogger(name) for name in names]
        for logger in self._loggers:
            logger.addFilter(self._filter)

    def connect(self, progress: Progress) -> None:
        """Chooses the QPU that Ocean's configuration names, or else the largest that is online."""

        def make_client() -> None:
            self._client = Client.from_config(client="qpu", defaults=_DEFAULTS, **_FIXED)

        try:
            self._in_background(make_client, progress).result()
        except (ValueError, SyntaxError, ConfigFileError) as error:
            raise faults.bad_configuration(error) from None
        self.qpu = self._ask(self._client.get_solver, progress)
        self.qpu.return_matrix = True

    def run(self, jobs: Sequence[Job], progress: Progress) -> dict[str, Answer]:
        """The answers by key. Each is on disk as soon as it arrives."""
        answers: dict[str, Answer] = {}
        pauses = iter(RETRY_PAUSES)
        while jobs:
            resumed = {job.key for job in jobs if self._start(job, progress)}
            failures = [
                error
                for job, error in self._collect(answers, progress)
                # An earlier submission that was cancelled, failed or has expired is sent again.
                if not (job.key in resumed and faults.has_no_answer(error))
            ]
            if failures:
                worst = min(failures, key=faults.is_transient)  # a lasting fault, if there is one
                self._pause_or_fail(worst, next(pauses, 0), progress)
            jobs = [job for job in jobs if job.key not in answers]
        return answers

    def close(self) -> None:
        """Withdraws what is still queued. A request that hangs is left to its time-out."""
        closer = threading.Thread(target=self._close, name="qsvm-dwave", daemon=True)
        closer.start()
        closer.join(_CLOSING_SECONDS)

    def _start(self, job: Job, progress: Progress) -> bool:
        """Sends a job, or takes up its earlier submission and returns True."""
        progress.check()
        problem_id = self._store.sent_as(job.key)
        if problem_id == "":
            problem_id = self._ask(lambda: self._find(job.label), progress)
        if problem_id:
            future = self._client.retrieve_answer(problem_id)
            future.solver = self.qpu
        else:
            ising = job.ising()
            self._store.note_sent(job.key)
            future = self.qpu.sample_bqm(ising, label=job.label, **job.parameters)
        self._unanswered[future] = job
        return bool(problem_id)

    def _find(self, label: str) -> str | None:
        """The id of a problem that the service took although its reply was lost."""
        with api.Problems.from_config(self._client.config) as problems:
            for problem in problems.list_problems(label=label):
                if problem.label == label and problem.status not in Client.ANY_STATUS_NO_RESULT:
                    return str(problem.id)
        return None

    def _collect(
        self, answers: dict[str, Answer], progress: Progress
    ) -> list[tuple[Job, Exception]]:
        """Waits for every job that was started, and returns those that failed."""
        failures, noted = [], set()
        while self._unanswered:
            progress.check()
            done, _ = Future.wait_multiple(list(self._unanswered), min_done=1, timeout=_TICK)
            for future, job in self._unanswered.items():
                if future.id and job.key not in noted:
                    self._store.note_sent(job.key, future.id)
                    noted.add(job.key)
            for future in done:
                job = self._unanswered.pop(future)
                try:
                    result = future.result()
                except Exception as error:
                    if faults.has_no_answer(error) or (not future.id and faults.is_refusal(error)):
                        self._store.forget_sent(job.key)
                    failures.append((job, error))
                    continue
                bits = np.asarray(result["solutions"])[:, job.qubits] > 0
                reads = np.repeat(bits, future.num_occurrences, axis=0)
                answers[job.key] = Answer(reads, result["timing"]["qpu_access_time"] / 1e6)
                self._store.save(job.key, answers[job.key])
        return failures

    def _ask(self, request: Callable[[], Result], progress: Progress) -> Result:
        """Makes a request that costs nothing, and repeats it after a transient fault."""
        pauses = iter(RETRY_PAUSES)
        while True:
            outcome = self._in_background(request, progress)
            try:
                return outcome.result()
            except Exception as error:
                self._pause_or_fail(error, next(pauses, 0), progress)

    def _pause_or_fail(self, error: Exception, seconds: float, progress: Progress) -> None:
        if not seconds or not faults.is_transient(error):
            raise faults.explained(error, self._client.config.token) from None
        progress.info(f"D-Wave's service is not answering. Trying again in {seconds:g} s.")
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            progress.check()
            time.sleep(_TICK)

    def _in_background(
        self, request: Callable[[], Result], progress: Progress
    ) -> "futures.Future[Result]":
        """A daemon thread, since an executor's would keep QGIS from quitting while it hangs."""
        outcome: futures.Future[Result] = futures.Future()

        def work() -> None:
            try:
                outcome.set_result(request())
            except Exception as error:
                outcome.set_exception(error)

        self._request = threading.Thread(target=work, name="qsvm-dwave", daemon=True)
        self._request.start()
        while self._request.is_alive():
            progress.check()
            self._request.join(_TICK)
        return outcome

    def _close(self) -> None:
        if self._request:
            self._request.join()
        for future, job in self._unanswered.items():
            with suppress(futures.TimeoutError, OSError):
                if problem_id := future.wait_id(_DEFAULTS["request_timeout"]):
                    self._store.note_sent(job.key, problem_id)
            future.cancel()
        if self._client:
            self._client.close(wait=not self._unanswered)
        for logger in self._loggers:
            logger.removeFilter(self._filter)
