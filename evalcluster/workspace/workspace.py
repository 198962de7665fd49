"""A study as one command sees it: its settings, inputs, judges and store, each read once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from evalcluster.errors import SetupError, counted, examples, suggest
from evalcluster.folders import Entry, is_s3
from evalcluster.inputs import logs
from evalcluster.inputs.files import MissingFileError, beside, locate
from evalcluster.inputs.labels import read_labels, respelled
from evalcluster.inputs.notes import Note, NoteKind
from evalcluster.inputs.sources import Source, shown
from evalcluster.judges.judge import Judge, Pin, make_judge
from evalcluster.matching import Lookup, keys_of, numbered, places_among, repeats
from evalcluster.pool import Pool, build_pool
from evalcluster.pool.top_results import top_results_of
from evalcluster.settings.providers import JudgeKind
from evalcluster.store.judgments import keyed
from evalcluster.store.parts import PartReader, Where
from evalcluster.store.schema import HASHES
from evalcluster.store.store import Store
from evalcluster.store.studies import StudyRecords
from evalcluster.workspace.additions import Additions
from evalcluster.workspace.inputs import StudyInputs
from evalcluster.workspace.snapshots import Snapshots
from evalcluster.workspace.texts import Spool, Texts


class Workspace:
    def __init__(self, path: Path, additions: Additions | None = None, judges: bool = True) -> None:
        """A command that `judges` nothing needs only the sizes of the documents."""
        self.path, self.base, self._judges = path, path.parent, judges
        self._keyed = pl.DataFrame(), pl.DataFrame()
        self._additions = additions or Additions()
        self.settings = self._additions.settings(path)
        self.name = self.settings.name or self.base.name
        self._is_remembered = False

    @cached_property
    def inputs(self) -> StudyInputs:
        return StudyInputs(self.settings, self.base, self._additions.held, self._error)

    def locate(self, path: str) -> Source:
        return self.inputs.locate(path)

    @cached_property
    def store(self) -> Store:
        return Store(locate(self.base, self.settings.store))

    @cached_property
    def records(self) -> StudyRecords:
        return StudyRecords(self.store, self.name)

    @cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.name, self.settings, self.inputs, self.records)

    def judge(self, name: str | None) -> Judge:
        judges = self.settings.judges
        name = name or self.settings.judge or (next(iter(judges)) if len(judges) == 1 else None)
        if name is None:
            raise self._error(f'has several judges. Give --judge, or set judge = "{min(judges)}".')
        if name not in judges:
            raise self._error(f"has no judge {name}. {suggest(name, judges)}")
        judge = make_judge(name, judges[name], self.base)
        saved = None if judge.settings.kind is JudgeKind.LABELS else self.records.pin(judge.pin_key)
        return judge.with_pin(Pin.from_json(saved)) if saved else judge

    @property
    def attributes(self) -> dict[str, dict[str, Any]]:
        """By system; one with none may be left out."""
        return {
            name: attributes
            for key, system in self.settings.systems.items()
            for name, attributes in system.described(key).items()
        }

    @property
    def queries(self) -> pl.DataFrame | None:
        """Columns id, hash, title and text, if the study has their texts."""
        return self.inputs.queries

    @cached_property
    def pool(self) -> Pool:
        """By ids alone, which is all that a `labels` judge needs."""
        settings, inputs = self.settings, self.inputs
        runs, queries = inputs.take_runs(), inputs.queries
        self._check_prefer()
        ids = None if queries is None else queries["id"].to_list()
        source = self.locate(settings.queries).location if settings.queries else "the RAG logs"
        pool = build_pool(top_results_of(runs, ids, source, settings.pool_depth, settings.cutoffs))
        notes = [Note.of(NoteKind.RESULTS_ARE_TEXTS)] if inputs.has_logs else []
        return replace(pool, notes=notes + pool.notes, tags=inputs.tags)

    def _check_prefer(self) -> None:
        known = sorted({key for attributes in self.attributes.values() for key in attributes})
        for key in (key for key in self.settings.prefer if key not in known):
            remedy = suggest(key, known) if known else "Add it under [systems.NAME]."
            raise self._error(f"has prefer, but no system has the attribute {key}. {remedy}")

    @cached_property
    def texts(self) -> Texts:
        pool, queries, spool = self.pool, self.queries, Spool(self._judges)
        if queries is None:
            raise self._error('needs queries = "FILE": a model judges text, not ids.')
        keys = keys_of(pool.pairs["doc_id"])
        first, document = numbered(keys)
        wanted = pool.pairs["doc_id"].gather(first)
        with ThreadPoolExecutor(1) as thread:
            if self._judges:  # its snapshot will need them, and reading leaves a core half idle
                thread.submit(lambda: self.inputs.fingerprints)
            documents = self.inputs.documents(wanted, spool.put)
        rows = Lookup(keys_of(documents["id"])).find(keys[first])
        if absent := sorted(wanted.filter(rows < 0)):
            if not self.settings.corpus:
                raise self._error('needs corpus = "FILE": a model judges text, not ids.')
            corpus = (self.locate(path).shown for path in self.inputs.corpus)
            raise SetupError(
                f"{counted(len(absent), 'pooled document is', 'pooled documents are')} not in "
                f"{examples(corpus)} ({examples(absent)}). "
                f"Was {examples(pool.systems_with(absent))} made from another corpus?"
            )
        if not (documents["title_tokens"].max() or documents["characters"].max()):
            raise self._error("has only empty documents. Check the column that holds their text.")
        documents = documents.drop("id").rechunk()
        own = places_among(pool.pairs["query_id"], queries["id"].to_list()), rows[document]
        pairs = pool.pairs.with_columns(
            query_hash=queries["hash"].gather(own[0]), doc_hash=documents["hash"].gather(own[1])
        )
        return Texts(replace(pool, pairs=pairs), queries.drop("id"), documents, spool, own)

    def keyed(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Each pair's keys, and whether its text is a `repeat`. The whole pool's are kept."""
        if pairs is self._keyed[0]:
            return self._keyed[1]
        keys = keyed(pairs)
        keys = keys.with_columns(repeat=repeats(keys["key"].to_numpy()))
        if pairs.height >= self._keyed[0].height:
            self._keyed = pairs, keys
        return keys

    def documents(self, wanted: set[str]) -> pl.DataFrame:
        """Those of the wanted documents that the study has: id, hash, title and text."""
        return self.inputs.documents(pl.Series(list(wanted), dtype=pl.String))

    def labels(self, source: Source) -> pl.DataFrame:
        """Columns line, query_id, doc_id and grade."""
        try:
            pool = vars(self).get("pool") or self._unchanged_pool or self.pool
            doc_ids, queries = pool.pairs["doc_id"], self.queries
        except MissingFileError:
            return read_labels(source)
        labels = respelled(read_labels(source, queries), doc_ids)
        texts = doc_ids.filter(doc_ids.str.starts_with(logs.PREFIX)).unique()
        if (
            len(texts)
            and self.inputs.has_logs
            and not texts.is_in(labels["doc_id"].implode()).any()
        ):
            systems = examples(pool.systems_with(texts.to_list()))
            raise SetupError(
                f"{source.shown} labels documents by id, and {systems} gave texts. "
                "Log the ids too and give the corpus, or grade a sheet from `calibrate --sheet`."
            )
        return labels

    def save_to_store(self) -> None:
        """Puts the pooled texts and a snapshot of the study in the store."""
        if self._is_remembered:
            return
        pool, self._is_remembered = self.texts.pool, True
        self.store.prepare()
        self.snapshots.keep(pool)
        # After the snapshot, which is how `store forget` finds a text by its id.
        self.store.add_texts(self.texts.absent_from(self.store.text_hashes()))

    def current_pool(self) -> Pool:
        """With its hashes: from the files, or from the snapshot if they are unchanged."""
        return ("texts" not in vars(self) and self._unchanged_pool) or self.texts.pool

    def hashed_pool(self) -> Pool:
        """The same; or, where files are absent, the last that the store saw."""
        try:
            return self.current_pool()
        except MissingFileError:
            if not self.snapshots.describes_the_study():
                raise
        pool = self.snapshots.pool()
        return replace(pool, notes=[*pool.notes, Note.of(NoteKind.FILES_ABSENT)])

    @cached_property
    def _unchanged_pool(self) -> Pool | None:
        with suppress(SetupError):  # the files will say what is wrong, or do without the store
            if self.snapshots.is_current():
                self._check_prefer()
                return self.snapshots.pool()
        return None

    def read_from_store(self, pool: Pool, pairs: pl.DataFrame) -> None:
        """From now on, `texts` are the store's for these pairs, and no input file is needed."""
        if (stored := self._from_store(pool, pairs)) is None:
            raise SetupError("The store lacks some of the study's texts. `run` puts them back.")
        self.texts, self._is_remembered = stored, True

    def texts_for(self, pool: Pool, pairs: pl.DataFrame) -> Texts:
        """The store's, if it has them all and that spares reading the files."""
        return vars(self).get("texts") or self._from_store(pool, pairs) or self.texts

    def _from_store(self, pool: Pool, pairs: pl.DataFrame) -> Texts | None:
        queries, documents = (pairs[side].unique() for side in HASHES)
        found, spool = [], Spool(self._judges)

        def put(texts: pl.DataFrame) -> pl.DataFrame:
            texts = texts.drop_nulls()  # forgotten
            found.append(texts.filter(pl.col("hash").is_in(queries.implode())))
            return spool.put(texts)

        wanted = pl.concat([queries, documents]).unique()
        stored = self._text_reader().new_rows(Where("hash", wanted), each=put).unique("hash")
        if stored.height < len(wanted):
            return None
        return Texts(pool, pl.concat(found).unique("hash"), stored, spool)

    def stored_texts(self, hashes: set[str]) -> pl.DataFrame:
        """Columns hash, title and text of those that the store has."""
        wanted, listed = pl.Series(list(hashes), dtype=pl.String), None if hashes else list[Entry]()
        return (
            self._text_reader().new_rows(Where("hash", wanted), listed).drop_nulls().unique("hash")
        )

    def _text_reader(self) -> PartReader:
        return self.store.reader("texts", None, ["hash", "title", "text"])

    def write_output(self, output: str, data: bytes, is_new: bool = False) -> None:
        """Writes a file that the user asked for, but never over an input or into the store."""

        def real(location: str) -> Path:
            return Path(location) if is_s3(location) else Path(location).resolve()

        target, store = locate(Path.cwd(), output), real(locate(self.base, self.settings.store))
        if not is_new and real(target) in map(real, self.files()):
            raise SetupError(f"{shown(target)} is an input of this study. Choose another name.")
        if real(target).is_relative_to(store) and not self.base.is_relative_to(store):
            raise SetupError(f"{shown(target)} lies in the store. Choose another place.")
        if not is_s3(target) and Path(target).exists() and not Path(target).is_file():
            raise SetupError(f"{shown(target)} is not an ordinary file. Choose another name.")
        folder, name = beside(target if is_s3(target) else str(real(target)))
        folder.write(name, data)

    def files(self) -> list[str]:
        """Every file that the study reads."""
        return [str(self.path)] * self._additions.has_file + self.inputs.files()

    def _error(self, problem: str) -> SetupError:
        return SetupError(f"{self._additions.title(self.path)} {problem}")
