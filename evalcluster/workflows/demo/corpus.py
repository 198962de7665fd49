"""The docstrings of the running Python, one document for each function, class or method."""

import inspect
from collections.abc import Iterator
from importlib import import_module
from typing import Any

_MODULES = """
argparse base64 bisect calendar collections concurrent.futures configparser contextlib copy csv
dataclasses datetime difflib filecmp fnmatch fractions functools glob gzip hashlib heapq hmac html
itertools json logging math operator os os.path pathlib pickle pprint queue random re secrets shlex
shutil statistics string struct subprocess tarfile tempfile textwrap threading time timeit
urllib.parse uuid zipfile
"""
_SHORTEST, _LONGEST = 30, 600


def documents() -> list[dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for name in _MODULES.split():
        for title, thing in _members(name, import_module(name)):
            text = _opening(thing.__doc__) if isinstance(thing.__doc__, str) else ""
            if len(text) >= _SHORTEST:
                found.setdefault(text, {"id": title, "title": title, "text": text})
    return list(found.values())


def _members(prefix: str, module: Any) -> Iterator[tuple[str, Any]]:
    for name in sorted(getattr(module, "__all__", None) or dir(module)):
        thing = getattr(module, name, None)
        if name.startswith("_") or not callable(thing):
            continue
        yield f"{prefix}.{name}", thing
        for inner, method in inspect.getmembers(thing, inspect.isroutine):
            if inspect.isclass(thing) and not inner.startswith("_"):
                yield f"{prefix}.{name}.{inner}", method


def _opening(docstring: str) -> str:
    """The first paragraphs, which say what a thing is for."""
    kept = ""
    for paragraph in inspect.cleandoc(docstring).split("\n\n"):
        if len(kept) >= _SHORTEST and len(kept) + len(paragraph) > _LONGEST:
            break
        kept += " ".join(paragraph.split()) + " "
    return kept.strip()
