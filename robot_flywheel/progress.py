"""What a person at a terminal sees while work goes on. All of it goes to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import Progress
from rich.text import Text

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(what: str, summary: str) -> None:
    console.print(Text.assemble((f"{what}: ", "bold"), summary))


@contextmanager
def bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. Nothing is drawn unless a terminal is watching."""
    if not console.is_terminal:
        yield lambda _: None
        return
    with Progress(console=console, transient=True) as bars:
        task = bars.add_task(description, total=total)
        yield lambda amount: bars.advance(task, amount)


@contextmanager
def silence() -> Iterator[None]:
    before, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = before


@contextmanager
def busy(description: str) -> Iterator[None]:
    """A spinner, for work of unknown length."""
    with console.status(description) if console.is_terminal else nullcontext():
        yield
