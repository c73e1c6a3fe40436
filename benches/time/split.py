"""Spends a quarter of its CPU time in `~` and the rest in `in`, and sleeps as well.

Prints the first share, and the CPU seconds of both.
"""

import time
from collections.abc import Callable

big, haystack = 1 << 200_000, list(range(3_000))


def invert(times: int) -> None:
    for _ in range(times):
        ~big  # noqa: B018


def search(times: int) -> None:
    for _ in range(times):
        -1 in haystack  # noqa: B015


def spend(work: Callable[[int], None], times: int) -> float:
    start = time.thread_time()
    work(times)
    return time.thread_time() - start


first, second = spend(invert, 2000), spend(search, 2000)
inverts, searches = int(2000 * 0.1 / first), int(2000 * 0.3 / second)
for _ in range(8):
    first += spend(invert, inverts)
    time.sleep(0.1)
    second += spend(search, searches)
print(first / (first + second), first + second)
