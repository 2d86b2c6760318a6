"""Watching and killing the processes that a test has started."""

import os
import resource
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
from commands import GMTOOL


@contextmanager
def started(*arguments, program=GMTOOL, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([program, *map(str, arguments)], text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def stuck_reader(fifo, parent):
    """Give the descendant that has opened a named pipe, and hangs on it until the block ends."""

    def opened():
        with suppress(OSError):
            return os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)

    def reader():
        for child in descendants(parent):
            with suppress(OSError):
                folder = f"/proc/{child.pid}/fd"
                if any(os.path.realpath(f"{folder}/{name}") == str(fifo) for name in os.listdir(folder)):  # noqa: PTH208
                    return child
        return None

    descriptor = until(opened)
    try:
        yield until(reader)
    finally:
        os.close(descriptor)


def disk_of(size):
    """Return a ``preexec_fn`` under which no file grows past this size, as on a disk that fills."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
