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
_SHORTEST, _LONGEST = 30, 600  # characters


def documents() -> list[dict[str, str]]:
    """Returns the id, title and text of each distinct docstring."""
    by_text: dict[str, dict[str, str]] = {}
    for module in _MODULES.split():
        for name, member in _public_members(module):
            text = _opening(member.__doc__) if isinstance(member.__doc__, str) else ""
            if len(text) >= _SHORTEST:
                by_text.setdefault(text, {"id": name, "title": name, "text": text})
    return list(by_text.values())


def _public_members(module_name: str) -> Iterator[tuple[str, Any]]:
    """Yields a module's functions, classes and their methods, each with its full name."""
    module = import_module(module_name)
    for name in sorted(getattr(module, "__all__", None) or dir(module)):
        member = getattr(module, name, None)
        if name.startswith("_") or not callable(member):
            continue
        yield f"{module_name}.{name}", member
        if inspect.isclass(member):
            for method_name, method in inspect.getmembers(member, inspect.isroutine):
                if not method_name.startswith("_"):
                    yield f"{module_name}.{name}.{method_name}", method


def _opening(docstring: str) -> str:
    """Returns the first paragraphs, which say what a thing is for."""
    kept = ""
    for paragraph in inspect.cleandoc(docstring).split("\n\n"):
        if len(kept) >= _SHORTEST and len(kept) + len(paragraph) > _LONGEST:
            break
        kept += " ".join(paragraph.split()) + " "
    return kept.strip()
