"""Requests to the `opcost` that this process runs under, through its preloaded agent."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

# Room for a line for every op of any build.
_REPLY_SIZE = 1 << 17


def sender(text: str, spare_arguments: int = 0) -> Callable[..., None]:
    """A C callable, which runs no bytecode, that sends a request and ignores the reply and its spare arguments."""
    return partial(_function(spare_arguments), text.encode(errors="replace"), None, 0)


def ask(text: str) -> list[list[str]] | None:
    """The words of each line of the reply to a request, or None if there was none."""
    import ctypes

    reply = ctypes.create_string_buffer(_REPLY_SIZE)
    _function(0)(text.encode(), reply, _REPLY_SIZE)
    lines = reply.value.decode().splitlines()
    return [line.split(" ") for line in lines[1:]] if lines else None


@cache
def _function(spare_arguments: int) -> Callable[..., None]:
    import ctypes

    arguments = [ctypes.c_char_p, ctypes.c_char_p, ctypes.c_size_t, *[ctypes.py_object] * spare_arguments]
    # It keeps the GIL, so that no other thread gets a turn that it would not have had.
    return ctypes.PYFUNCTYPE(None, *arguments)(("opcost_call", ctypes.PyDLL(None)))


@cache
def ask_thresholds() -> dict[str, int] | None:
    """The thresholds in force, or None if this process is not being counted."""
    try:
        reply = ask("thresholds")
    except (AttributeError, ImportError, OSError, TypeError):  # No agent is loaded, or ctypes cannot look for it.
        return None
    return None if reply is None else {name: int(value) for name, value in reply}


def active() -> bool:
    """Whether opcost is counting this process."""
    return ask_thresholds() is not None
