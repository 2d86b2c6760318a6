"""A progress bar on standard error, for runs that are long enough to need one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from gmtool.stream.budget import Progress

is_wanted = True  # not in workers that share a terminal


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None] | None]:
    """Give the driver's ``on_progress``, or None off a terminal. The bar appears, and rich loads, on the first call."""
    with ExitStack() as stack:

        @cache
        def opened() -> Callable[[Progress], None]:
            from rich import progress
            from rich.console import Console

            columns = progress.TextColumn("{task.description:12}"), progress.BarColumn(), progress.TimeElapsedColumn()
            bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            known, unknown = stack.enter_context(bar).add_task("", total=1.001), bar.add_task("", total=None)

            def update(now: Progress) -> None:
                bar.update(known, description=now.stage, completed=now.fraction, visible=now.fraction is not None)
                bar.update(unknown, description=now.stage, visible=now.fraction is None)

            return update

        yield (lambda now: opened()(now)) if is_wanted and sys.stderr.isatty() else None
