"""Newer work replaces older, and an old result never arrives."""

import queue
import threading

import pytest

from qsvm_qgis.jobs.live.worker import Worker


class Owner:
    """Stands for an event loop."""

    def __init__(self):
        self.posted, self.results = queue.Queue(), []
        self.worker = Worker(self.posted.put, self.results.append)

    def finish(self):
        while self.worker.unfinished:
            self.posted.get(timeout=10)()
        return self.results


@pytest.fixture
def owner():
    yield (made := Owner())
    made.worker.close()


def test_a_result_that_was_already_on_its_way_is_dropped(owner):
    owner.worker.start(lambda _: "old", owner.results.append)
    late = owner.posted.get(timeout=10)
    owner.worker.start(lambda _: "new", owner.results.append)
    owner.finish()
    late()
    assert owner.results == ["new"]


def test_newer_work_stops_the_running_job_and_skips_the_waiting_ones(owner):
    running, begun = threading.Event(), []

    def endless(progress):
        running.set()
        while True:
            progress.check()

    owner.worker.start(endless, owner.results.append)
    running.wait(10)
    owner.worker.start(lambda _: begun.append("stale"), owner.results.append, delay=60)
    owner.worker.start(lambda _: "new", owner.results.append)
    assert (owner.finish(), begun) == (["new"], [])


def test_appended_work_all_arrives_in_order_with_its_failures(owner):
    for divisor in (1, 0, 2):
        owner.worker.start(lambda _, by=divisor: 4 / by, owner.results.append, queued=True)
    first, failure, last = owner.finish()
    assert (first, type(failure), last) == (4, ZeroDivisionError, 2)


def test_a_failure_to_use_a_result_is_reported_as_the_jobs(owner):
    owner.worker.start(lambda _: "no number", int)
    assert [type(error) for error in owner.finish()] == [ValueError]
