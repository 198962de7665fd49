"""Hashes a search function, so that it is called again once it is edited or set up otherwise."""

import dis
import functools
import hashlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any


def function_version(function: Any) -> str:
    """Returns a hash of its code, of the helpers it calls in its module, and of their constants.

    Anything else, such as an index or a client, differs in each process and is left out.
    """
    read: dict[str, Any] = {}
    written: set[str] = set()  # counters and the like
    description = _describe(function, read, written, [])
    constants = sorted((name, value) for name, value in read.items() if name not in written)
    return hashlib.sha256(repr([description, constants]).encode()).hexdigest()


def _describe(function: Any, read: dict[str, Any], written: set[str], seen: list[Any]) -> Any:
    """Returns a function's code and its helpers', and records the names they read and write."""
    if isinstance(function, functools.partial):
        given = _stable((*function.args, *function.keywords.items()))
        return given, _describe(function.func, read, written, seen)
    function = inspect.unwrap(getattr(function, "__func__", function))
    function = function if inspect.isroutine(function) else type(function).__call__
    if not isinstance(function, FunctionType) or function in seen:
        return None
    seen.append(function)
    code, scope = function.__code__, dict(function.__globals__)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            scope[name] = cell.cell_contents
    defaults = (function.__defaults__, *(function.__kwdefaults__ or {}).items())
    description = [_stable(code), _stable(defaults)]
    for step in _steps(code):
        name = step.argval
        if step.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            written.add(name)
        elif step.opname == "LOAD_GLOBAL" or (
            step.opname == "LOAD_DEREF" and name in code.co_freevars
        ):
            value = scope.get(name)
            inner = value.func if isinstance(value, functools.partial) else value
            if callable(inner) and inspect.getattr_static(inner, "__wrapped__", None):
                inner = inspect.unwrap(inner)  # such as lru_cache's
            if isinstance(inner, FunctionType) and inner.__module__ == function.__module__:
                description.append(_describe(value, read, written, seen))
            else:
                read[name] = _stable(value)
    return description


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """Yields the instructions of some code, and of the functions that are defined in it."""
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _steps(inner)


def _stable(value: Any) -> Any:
    """Returns a form of a value that is the same in every process, or None if it has none."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _stable(value.co_consts)
    if isinstance(value, tuple | frozenset):
        parts = [repr(_stable(part)) for part in value]
        return parts if isinstance(value, tuple) else sorted(parts)
    return value if isinstance(value, str | bytes | int | float | PurePath) else None
