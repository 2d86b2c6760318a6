import _thread
import threading

import pytest

from gmtool import NoAnswer
from gmtool.stream.budget import Budget, parse_bytes
from gmtool.stream.driver import Interrupted, drive


def test_the_last_answer_is_returned():
    assert drive(lambda job: iter([1, 2, 3]), Budget(), str) == "3"


def test_a_solver_stuck_in_one_step_does_not_hold_the_deadline_up():
    release = threading.Event()

    def solver(job):
        yield "first"
        release.wait()
        yield "late"

    assert drive(solver, Budget(time_limit=0.3), str) == "first"
    release.set()


def test_a_solver_is_stopped_once_its_time_is_up():
    stopped = threading.Event()

    def solver(job):
        try:
            while True:
                job.advance()
        finally:
            stopped.set()

    with pytest.raises(NoAnswer, match=r"time limit of 0\.05 s"):
        drive(solver, Budget(time_limit=0.05), str)
    assert stopped.wait(30)


def test_the_memory_limit_ends_a_run():
    def solver(job):
        while True:
            job.advance()

    with pytest.raises(NoAnswer, match="memory limit of 1 MiB"):
        drive(solver, Budget(memory_limit="1M"), str)


def test_ctrl_c_hands_over_the_best_answer_so_far():
    def solver(job):
        yield 7
        _thread.interrupt_main()
        while True:
            job.advance()

    with pytest.raises(Interrupted) as caught:
        drive(solver, Budget(), str)
    assert caught.value.answer == "7"


def test_progress_is_reported():
    seen, reported = [], threading.Event()

    def solver(job):
        job.begin("counting", 4)
        job.advance(1)
        yield reported.wait(30)

    drive(solver, Budget(on_progress=lambda progress: (seen.append(progress), reported.set())), str)
    assert seen[0] == ("counting", 0.25)


def test_sizes_are_read_as_people_type_them():
    assert [parse_bytes(text) for text in ("100", "2k", "500M", "1.5 GiB")] == [100, 2048, 500 << 20, 3 << 29]
