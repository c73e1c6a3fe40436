"""Counting one block."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, starmap
from typing import TYPE_CHECKING

from ._host import active, ask, sender


class _BoundBy(property):
    """A method whose bound form is what its getter returns. `ExitStack` calls it through the class."""

    def __call__(self, instance: object, *arguments: object) -> object:
        return self.__get__(instance)(*arguments)


class Region:
    """A block whose ops are counted apart. See `region`.

    `__enter__` and `__exit__` are made of C callables, so that none of this package's bytecode is counted.
    """

    def __init__(self, name: str) -> None:
        if "\0" in name:
            raise ValueError("a region's name cannot hold NUL")
        self.name = name
        self._was_entered = False

    def _entering(self) -> Callable[[], Region]:
        steps: Iterator[Region] = iter(())
        if active():
            self._was_entered = True
            steps = filter(None, starmap(sender(f"enter {id(self)} {self.name}"), [()]))
        return partial(next, chain(steps, [self]))

    def _leaving(self) -> Callable[[object, object, object], None]:
        if not active():
            return lambda kind, error, traceback: None
        return sender(f"leave {id(self)}", spare_arguments=3)

    if TYPE_CHECKING:

        def __enter__(self) -> Region: ...
        def __exit__(self, kind: object, error: object, traceback: object) -> None: ...
    else:
        __enter__ = _BoundBy(_entering)
        __exit__ = _BoundBy(_leaving)

    @property
    def counts(self) -> dict[str, int]:
        """How often each bytecode and uop ran in the block. Empty until it ends, and without opcost.

        A uop's stack-cache variants are added up under its plain name, as in reports.
        """
        counts: dict[str, int] = {}
        reply = ask(f"counts {id(self)}") if self._was_entered else None
        for _tier, variant, count in reply or ():
            name = variant.partition("_r")[0]
            counts[name] = counts.get(name, 0) + int(count)
        return counts


def region(name: str = "") -> Region:
    """Count a `with` block: its own thread, and the threads that start while it is open.

    The profile keeps the counts of a region that has a name, for `--region NAME`. Regions may nest, and those
    with one name add up.
    """
    return Region(name)
