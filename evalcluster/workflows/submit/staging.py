"""Carrying studies to a node that has none of their files.

Inputs are read where they are. The pooled texts go into the store, as in any run, and the rest of
the corpus goes nowhere. A bundle holds settings, rubrics, and the pool and labels by their ids.
"""

import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import tomli_w

from evalcluster.errors import SetupError, counted, examples
from evalcluster.folders import is_s3
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.inputs.formats.sheet import is_sheet
from evalcluster.inputs.notes import Note
from evalcluster.inputs.sources import Source
from evalcluster.judges.judge import Judge
from evalcluster.judges.rubrics import BUILT_IN
from evalcluster.pool import IDS, Pool
from evalcluster.settings import FILE_NAME
from evalcluster.settings.providers import JudgeKind
from evalcluster.store.schema import HASHES
from evalcluster.store.upkeep import forgotten_hashes
from evalcluster.workspace.texts import Texts
from evalcluster.workspace.workspace import Workspace

_ORDERS, _ABOUT = "orders.json", "about.json"
_TABLES = ("pairs", "ranks")


def pack(orders: dict[str, Any], studies: Sequence[dict[str, bytes]]) -> bytes:
    bundle = io.BytesIO()
    with zipfile.ZipFile(bundle, "w") as archive:
        archive.writestr(_ORDERS, json.dumps(orders | {"studies": len(studies)}))
        for number, files in enumerate(studies):
            for name, data in files.items():
                archive.writestr(f"{number}/{name}", data)
    return bundle.getvalue()


def unpack(bundle: bytes, folder: Path) -> tuple[dict[str, Any], list[Path]]:
    """The orders, and each study's file for `StagedWorkspace`."""
    with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
        archive.extractall(folder)
    orders = json.loads((folder / _ORDERS).read_bytes())
    return orders, [folder / str(number) / FILE_NAME for number in range(orders["studies"])]


def staged_files(
    workspace: Workspace, judges: Sequence[Judge], with_pool: bool
) -> dict[str, bytes]:
    """One study's part of a bundle, for a command that uses these judges."""
    # A webhook's address is a secret.
    settings = workspace.settings.model_dump(
        exclude_unset=True, exclude_none=True, exclude={"drift": {"webhook"}, "files": True}
    )
    settings |= {"name": workspace.name, "store": workspace.store.location}
    files: dict[str, bytes] = {}
    copies: dict[str, str] = {}
    weights = {
        judge.name: judge.model
        for judge in judges
        if judge.model != judge.settings.model and not Path(judge.settings.model).is_absolute()
    }
    about: dict[str, Any] = {"path": str(workspace.path), "copies": copies, "weights": weights}
    for number, judge in enumerate(judges):
        own = settings["judges"][judge.name]
        if judge.settings.command:
            own["command"] = judge.settings.command  # made absolute
        if judge.settings.rubric.lower() not in BUILT_IN:
            copies[judge.settings.rubric] = name = f"rubric-{number}.toml"
            files[name] = tomli_w.dumps(judge.rubric.model_dump()).encode()
        if path := judge.settings.path:
            copies[path] = name = f"labels-{number}.parquet"
            files[name] = _parquet(workspace.labels(workspace.locate(path)))
            if is_sheet(workspace.locate(path)):  # a blank cell is never a grade
                own.pop("missing", None)
            if with_pool:  # so that a fault is named by the user's own file
                JudgeGrades(workspace, judge).pair_status(workspace.pool.pairs)
    if with_pool:
        by_ids = all(judge.settings.kind is JudgeKind.LABELS for judge in judges)
        fields = dict(vars(workspace.pool if by_ids else _remembered(workspace)))
        files |= {f"{name}.parquet": _parquet(fields.pop(name)) for name in _TABLES}
        fields["notes"] = [note.to_json() for note in fields["notes"]]
        about |= {"pool": fields, "attributes": workspace.attributes}
    return files | {FILE_NAME: tomli_w.dumps(settings).encode(), _ABOUT: json.dumps(about).encode()}


def _parquet(table: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    table.write_parquet(file)
    return file.getvalue()


def _remembered(workspace: Workspace) -> Pool:
    pool = workspace.texts.pool
    gone = pool.pairs.filter(pl.col("doc_hash").is_in(list(forgotten_hashes(workspace.store))))
    if ids := sorted(set(gone["doc_id"])):
        raise SetupError(
            f"The store has forgotten {counted(len(ids), 'pooled document')} ({examples(ids)}), "
            "and a cluster reads its texts from the store. Take them out of the runs."
        )
    workspace.save_to_store()
    return pool


class StagedWorkspace(Workspace):
    """A study out of a bundle. Messages name the files as the user knows them."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._folder = path.parent
        self._about = json.loads((self._folder / _ABOUT).read_bytes())
        self.path = Path(self._about["path"])
        if self._about["weights"]:  # else that folder is best left alone: it may be unreadable
            self.base = self.path.parent
        judges = {
            name: judge.model_copy(update={"rubric": self.locate(judge.rubric).location})
            for name, judge in self.settings.judges.items()
            if judge.rubric in self._about["copies"]
        }
        self.settings = self.settings.model_copy(update={"judges": self.settings.judges | judges})
        for name, weights in self._about["weights"].items():
            if not Path(weights).is_dir():
                raise SetupError(
                    f"The weights of {name} are in {weights}, which the head node lacks. Put them "
                    "there on every node, or name a model on the hub."
                )

    def locate(self, path: str) -> Source:
        copy = self._about["copies"].get(path)
        return Source(str(self._folder / copy)) if copy else super().locate(path)

    def labels(self, source: Source) -> pl.DataFrame:
        return pl.read_parquet(source.location)

    @property
    def attributes(self) -> dict[str, dict[str, Any]]:
        return dict(self._about.get("attributes", {}))

    @cached_property
    def _staged_pool(self) -> Pool:
        tables = {n: pl.read_parquet(self._folder / f"{n}.parquet") for n in _TABLES}
        fields = self._about["pool"]
        notes = [Note.from_json(record) for record in fields["notes"]]
        return Pool(**fields | tables | {"notes": notes})

    @cached_property
    def pool(self) -> Pool:
        return replace(self._staged_pool, pairs=self._staged_pool.pairs.select(IDS))

    @cached_property
    def texts(self) -> Texts:
        self.read_from_store(self._staged_pool, self._staged_pool.pairs.select(HASHES))
        return self.texts

    def current_pool(self) -> Pool:
        return self._staged_pool

    def save_to_store(self) -> None:
        """Done where the files are."""

    def files(self) -> list[str]:
        return []

    def write_output(self, output: str, data: bytes, is_new: bool = False) -> None:
        if not is_s3(output):
            raise SetupError(f"{output} would be written on a node. Give a place on s3://.")
        super().write_output(output, data, is_new)
