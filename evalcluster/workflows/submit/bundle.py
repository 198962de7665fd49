"""Packs a command and its studies into a zip file, for a node that has none of their files.

The inputs are read where they are. The pooled texts go into the store, as in any run, and the rest
of the corpus goes nowhere. The bundle has a folder for each study, with its settings and rubrics,
and with its pool and labels by their ids.
"""

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
import tomli_w

from evalcluster.errors import SetupError, counted, examples
from evalcluster.grading.label_grades import LabelGrades
from evalcluster.inputs.notes import Note
from evalcluster.judges.judge import Judge
from evalcluster.judges.rubrics import BUILT_IN_RUBRICS
from evalcluster.pool import Pool
from evalcluster.settings import FILE_NAME
from evalcluster.settings.campaign import CampaignSettings
from evalcluster.settings.providers import JudgeKind
from evalcluster.store.upkeep import forgotten_hashes
from evalcluster.workspace.pool_source import PoolNeed
from evalcluster.workspace.workspace import Workspace

_COMMAND_FILE = "command.json"
_MANIFEST_FILE = "manifest.json"

StudyFiles = dict[str, bytes]  # one study's folder in a bundle, by file name


@dataclass(frozen=True)
class Bundle:
    """A bundle that has been unpacked."""

    words: list[str]  # the command line
    campaign: CampaignSettings | None
    study_files: list[Path]  # each study's settings, for `StagedWorkspace`


@dataclass(frozen=True)
class Manifest:
    """What a node must know about a staged study besides its settings."""

    original_path: str  # of the study file, by which messages name it
    copies: dict[str, str] = field(default_factory=dict)  # the bundle's file for each user's path
    weights: dict[str, str] = field(default_factory=dict)  # by judge: a folder that nodes need

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return cls(**json.loads((folder / _MANIFEST_FILE).read_bytes()))


def pack(
    words: Sequence[str], campaign: CampaignSettings | None, studies: Sequence[StudyFiles]
) -> bytes:
    """Returns the zip file of a command line and its studies."""
    command = {
        "words": words,
        "campaign": campaign.model_dump() if campaign else None,
        "studies": len(studies),
    }
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_COMMAND_FILE, json.dumps(command))
        for number, files in enumerate(studies):
            for name, data in files.items():
                archive.writestr(f"{number}/{name}", data)
    return file.getvalue()


def unpack(data: bytes, folder: Path) -> Bundle:
    """Extracts what `pack` returned into a folder."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        archive.extractall(folder)
    command = json.loads((folder / _COMMAND_FILE).read_bytes())
    return Bundle(
        words=command["words"],
        campaign=CampaignSettings(**command["campaign"]) if command["campaign"] else None,
        study_files=[folder / str(number) / FILE_NAME for number in range(command["studies"])],
    )


def study_files(workspace: Workspace, judges: Sequence[Judge], *, with_pool: bool) -> StudyFiles:
    """Returns one study's part of a bundle, for a command that uses these judges."""
    # A webhook's address is a secret, and [files] is only for reading the user's own files.
    settings = workspace.settings.model_dump(
        exclude_unset=True, exclude_none=True, exclude={"drift": {"webhook"}, "files": True}
    )
    settings |= {"name": workspace.name, "store": workspace.store.location}
    manifest = Manifest(str(workspace.config.path))
    files: StudyFiles = {}
    for number, judge in enumerate(judges):
        judge_settings = settings["judges"][judge.name]
        if judge.model != judge.settings.model and not Path(judge.settings.model).is_absolute():
            manifest.weights[judge.name] = judge.model  # a relative path, which was resolved
        if judge.settings.command:
            judge_settings["command"] = judge.settings.command  # with its program's path resolved
        if judge.settings.rubric.lower() not in BUILT_IN_RUBRICS:
            name = manifest.copies[judge.settings.rubric] = f"rubric-{number}.toml"
            files[name] = tomli_w.dumps(judge.rubric.model_dump()).encode()
        if judge.kind is JudgeKind.LABELS:
            labels = LabelGrades(workspace, judge)
            name = manifest.copies[labels.path] = f"labels-{number}.parquet"
            files[name] = _as_parquet(labels.labels)
            if labels.is_sheet:  # the copy is no sheet, yet a blank cell must never be a grade
                judge_settings.pop("missing", None)
            if with_pool:  # here, so that a fault is reported in the user's own file
                labels.check_file(workspace.pool(PoolNeed.IDS).pairs)
    if with_pool:
        needs_texts = any(judge.kind is not JudgeKind.LABELS for judge in judges)
        pool = _save_texts(workspace) if needs_texts else workspace.pool(PoolNeed.IDS)
        files |= _pool_files(pool)
    files[FILE_NAME] = tomli_w.dumps(settings).encode()
    files[_MANIFEST_FILE] = json.dumps(asdict(manifest)).encode()
    return files


def read_staged_pool(folder: Path) -> Pool:
    """Returns the pool in one study's folder of an unpacked bundle."""
    description = json.loads((folder / "pool.json").read_bytes())
    return Pool(
        systems=description["systems"],
        queries=description["queries"],
        pairs=pl.read_parquet(folder / "pairs.parquet"),
        ranks=pl.read_parquet(folder / "ranks.parquet"),
        notes=[Note.from_json(record) for record in description["notes"]],
        tags=description["tags"],
    )


def _pool_files(pool: Pool) -> Mapping[str, bytes]:
    description: dict[str, Any] = {
        "systems": pool.systems,
        "queries": pool.queries,
        "notes": [note.to_json() for note in pool.notes],
        "tags": pool.tags,
    }
    return {
        "pool.json": json.dumps(description).encode(),
        "pairs.parquet": _as_parquet(pool.pairs),
        "ranks.parquet": _as_parquet(pool.ranks),
    }


def _save_texts(workspace: Workspace) -> Pool:
    """Puts the pool's texts in the store, where the cluster reads them, and returns the pool."""
    pool = workspace.pool(PoolNeed.TEXTS)
    is_forgotten = pl.col("doc_hash").is_in(list(forgotten_hashes(workspace.store)))
    if forgotten := sorted(set(pool.pairs.filter(is_forgotten)["doc_id"])):
        raise SetupError(
            f"The store has forgotten {counted(len(forgotten), 'pooled document')} "
            f"({examples(forgotten)}), and a cluster reads its texts from the store. Take them out "
            "of the runs."
        )
    workspace.pool_source.save_to_store()
    return pool


def _as_parquet(table: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    table.write_parquet(file)
    return file.getvalue()
