"""Making functions cold again."""

from __future__ import annotations

from collections.abc import Callable
from types import CodeType, FunctionType


def reset_code(function: Callable[..., object]) -> None:
    """Give a function or method, and the functions that it defines, new code with no specializations or traces."""
    target = getattr(function, "__func__", function)
    if not isinstance(target, FunctionType):
        raise TypeError(f"reset_code needs a function written in Python, not {type(function).__name__}")
    target.__code__ = _cold_copy(target.__code__)


def _cold_copy(code: CodeType) -> CodeType:
    constants = tuple(_cold_copy(item) if isinstance(item, CodeType) else item for item in code.co_consts)
    return code.replace(co_consts=constants)
