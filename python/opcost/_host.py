"""Requests to the `opcost` that this process runs under, through its preloaded agent."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache, partial

# Room for a line for every op of any build.
_REPLY_SIZE = 1 << 17


class Request:
    """One request. `send` is a C callable that runs no bytecode, and ignores its spare arguments."""

    def __init__(self, text: str, spare_arguments: int = 0) -> None:
        import ctypes

        self._reply = ctypes.create_string_buffer(_REPLY_SIZE)
        encoded = text.encode(errors="replace")
        self.send: Callable[..., None] = partial(_function(spare_arguments), encoded, self._reply, _REPLY_SIZE)

    def reply(self) -> list[list[str]] | None:
        """The words of each line of the reply, or None if there was none."""
        lines = self._reply.value.decode().splitlines()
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
    if "OPCOST_SESSION" not in os.environ:
        return None
    try:
        request = Request("thresholds")
    except (AttributeError, ImportError):  # The agent is not loaded, or this Python has no ctypes.
        return None
    request.send()
    reply = request.reply()
    return None if reply is None else {name: int(value) for name, value in reply}


def active() -> bool:
    """Whether opcost is counting this process."""
    return ask_thresholds() is not None
