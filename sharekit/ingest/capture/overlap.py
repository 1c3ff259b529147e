"""A second core for kernels, which run without Python's lock."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def overlapped(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, but the function works on one item while the caller uses the last and makes the next.

    Only the function leaves the caller's thread, so Ctrl-C never waits for a file or a pipe.
    """
    items = iter(items)
    # The first call may compile, and is often the only one.
    yield from map(function, itertools.islice(items, 1))
    with ThreadPoolExecutor(1) as thread:
        running = None
        for item in items:
            earlier, running = running, thread.submit(function, item)
            if earlier:
                yield earlier.result()
        if running:
            yield running.result()
