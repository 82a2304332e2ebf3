"""Newer work replaces older, and an old result never arrives."""

import queue
import threading

import pytest

from qsvm_qgis.jobs.live.lane import Lane


class Owner:
    """Stands for an event loop."""

    def __init__(self):
        self.posted, self.results = queue.Queue(), []
        self.lane = Lane("test", self.posted.put, self.results.append)

    def finish(self):
        while self.lane.is_busy:
            self.posted.get(timeout=10)()
        return self.results


@pytest.fixture
def owner():
    yield (made := Owner())
    made.lane.close()


def test_a_result_that_was_already_on_its_way_is_dropped(owner):
    owner.lane.start(lambda _: "old", owner.results.append)
    late = owner.posted.get(timeout=10)
    owner.lane.start(lambda _: "new", owner.results.append)
    owner.finish()
    late()
    assert owner.results == ["new"]


def test_newer_work_stops_the_running_job_and_skips_the_waiting_ones(owner):
    running, begun = threading.Event(), []

    def endless(progress):
        running.set()
        while True:
            progress.check()

    owner.lane.start(endless, owner.results.append)
    running.wait(10)
    owner.lane.start(lambda _: begun.append("stale"), owner.results.append, after_seconds=60)
    owner.lane.start(lambda _: "new", owner.results.append)
    assert (owner.finish(), begun) == (["new"], [])


def test_appended_work_all_arrives_in_order_with_its_failures(owner):
    for divisor in (1, 0, 2):
        owner.lane.start(lambda _, by=divisor: 4 / by, owner.results.append, keeps_earlier=True)
    first, failure, last = owner.finish()
    assert (first, type(failure), last) == (4, ZeroDivisionError, 2)
