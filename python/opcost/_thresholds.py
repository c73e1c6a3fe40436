"""The thresholds in force."""

from __future__ import annotations

from ._host import ask_thresholds


class Thresholds:
    """A value v fires on event v + 1. It is None where the build lacks the threshold, and without opcost."""

    @property
    def warmup(self) -> int | None:
        """Runs of an instruction before it specializes."""
        return _value("warmup")

    @property
    def cooldown(self) -> int | None:
        """Misses of a specialized instruction before it specializes again."""
        return _value("cooldown")

    @property
    def jump_backward(self) -> int | None:
        """Backward jumps of a loop before the JIT starts a trace there."""
        return _value("jump-backward")

    @property
    def side_exit(self) -> int | None:
        """Exits from a trace at one place before the JIT starts a side trace there."""
        return _value("side-exit")

    @property
    def resume(self) -> int | None:
        """Entries to a function, after its first, before the JIT starts a trace there."""
        return _value("resume")


def _value(name: str) -> int | None:
    return (ask_thresholds() or {}).get(name)


thresholds = Thresholds()
