"""Progress bars, drawn on standard error when it is a terminal."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Bar = AbstractContextManager[Callable[..., None]]


def progress(task: str, total: int | None) -> Bar:
    """Yields `advance(amount, note=None)`."""
    return _drawer.get()(task, total)


@contextmanager
def drawn_by(drawer: Callable[[str, int | None], Bar]) -> Iterator[None]:
    """For a process that has no terminal of its own."""
    token = _drawer.set(drawer)
    try:
        yield
    finally:
        _drawer.reset(token)


@contextmanager
def _on_the_terminal(task: str, total: int | None) -> Iterator[Callable[..., None]]:
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        TextColumn,
        TimeElapsedColumn,
        TimeRemainingColumn,
    )

    console = Console(stderr=True)
    bar = Progress(
        TextColumn(task, markup=False),
        BarColumn(),
        *([TimeElapsedColumn()] if total is None else [MofNCompleteColumn(), TimeRemainingColumn()]),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
    )
    line = bar.add_task("", total=total)
    with bar:
        yield lambda amount, note=None: bar.update(line, advance=amount, description=note)


_drawer: ContextVar[Callable[[str, int | None], Bar]] = ContextVar("drawer", default=_on_the_terminal)
