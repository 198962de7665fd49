"""The one source of a study's pool and its texts.

A caller says what it needs of the pool, and the source decides what must be read for that.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.columns import IDS
from evalcluster.inputs.files import MissingFileError
from evalcluster.inputs.notes import Note, NoteKind
from evalcluster.pool import Pool
from evalcluster.store.store import Store
from evalcluster.workspace.config import StudyConfig
from evalcluster.workspace.inputs import StudyInputs
from evalcluster.workspace.pool_reading import read_pool, read_texts
from evalcluster.workspace.snapshots import Snapshots
from evalcluster.workspace.stored_texts import load_pair_texts
from evalcluster.workspace.texts import Texts


class PoolNeed(Enum):
    """What a caller needs of the pool. Each comment says what is read for it from files."""

    # Ids alone, which is all that a `labels` judge needs. The runs are read, but no corpus.
    IDS = auto()
    # Ids, with or without hashes: whichever pool is at hand or quickest to get.
    QUICKEST = auto()
    # Ids and the hashes of their texts. If no input has changed, the store's snapshot has these.
    HASHES = auto()
    # The same; but if input files are absent, the last snapshot will do, with a note that says so.
    # This is for commands that only read grades.
    HASHES_OR_SAVED = auto()
    # Ids and hashes, for a command that goes on to use the texts. The corpus is read.
    TEXTS = auto()


class PoolSource(ABC):
    """Where a workspace gets its pool and the pool's texts."""

    @abstractmethod
    def pool(self, need: PoolNeed) -> Pool:
        """Returns the pool, with at least what `need` asks for."""

    @abstractmethod
    def texts(self) -> Texts:
        """Returns the texts of all the pairs that can be judged."""

    @abstractmethod
    def texts_of(self, pool: Pool, pairs: pl.DataFrame) -> Texts:
        """Returns the texts of at least these pairs, from wherever that is quickest."""

    @abstractmethod
    def save_to_store(self) -> None:
        """Makes sure that the store has the pool's texts and a snapshot of the study."""


class FilePoolSource(PoolSource):
    """A pool that is made from the study's own files, or from its tables in memory."""

    def __init__(
        self,
        config: StudyConfig,
        inputs: StudyInputs,
        *,
        open_snapshots: Callable[[], Snapshots],
        open_store: Callable[[], Store],
        keep_texts: bool,
    ) -> None:
        """The store is opened only when needed, since a study of labels can do without one."""
        self._config = config
        self._inputs = inputs
        self._open_snapshots = open_snapshots
        self._open_store = open_store
        self._keep_texts = keep_texts
        # What has been read from the files so far.
        self._pool_by_ids: Pool | None = None
        self._texts: Texts | None = None
        self._is_saved = False

    def pool(self, need: PoolNeed) -> Pool:
        match need:
            case PoolNeed.IDS:
                return self._by_ids()
            case PoolNeed.QUICKEST:
                return self._pool_by_ids or self._unchanged_snapshot or self._by_ids()
            case PoolNeed.HASHES:
                return self._with_hashes()
            case PoolNeed.HASHES_OR_SAVED:
                return self._with_hashes_or_saved()
            case PoolNeed.TEXTS:
                return self.texts().pool

    def texts(self) -> Texts:
        if self._texts is None:
            self._texts = read_texts(
                self._config, self._inputs, self._by_ids(), keep_texts=self._keep_texts
            )
        return self._texts

    def texts_of(self, pool: Pool, pairs: pl.DataFrame) -> Texts:
        if self._texts is not None:
            return self._texts
        stored = load_pair_texts(self._open_store(), pool, pairs, keep_texts=self._keep_texts)
        return stored or self.texts()

    def save_to_store(self) -> None:
        if self._is_saved:
            return
        texts = self.texts()
        self._is_saved = True
        store = self._open_store()
        store.prepare()
        # The snapshot goes first, since it is how `store forget` finds a text by its id.
        self._open_snapshots().save(texts.pool)
        store.add_texts(texts.absent_from(store.text_hashes()))

    def _by_ids(self) -> Pool:
        if self._pool_by_ids is None:
            self._pool_by_ids = read_pool(self._config, self._inputs)
        return self._pool_by_ids

    def _with_hashes(self) -> Pool:
        if self._texts is None and self._unchanged_snapshot:
            return self._unchanged_snapshot
        return self.texts().pool

    def _with_hashes_or_saved(self) -> Pool:
        try:
            return self._with_hashes()
        except MissingFileError:
            if not self._open_snapshots().describes_the_study():
                raise
        pool = self._open_snapshots().latest_pool()
        return replace(pool, notes=[*pool.notes, Note.of(NoteKind.FILES_ABSENT)])

    @cached_property
    def _unchanged_snapshot(self) -> Pool | None:
        """The pool of the store's last snapshot, if the inputs are exactly as they were then."""
        try:
            snapshots = self._open_snapshots()
            if snapshots.is_current():
                self._config.check_prefer()
                return snapshots.latest_pool()
        except SetupError:
            pass  # reading the files will report the same problem, or needs no store
        return None


class StoredPoolSource(PoolSource):
    """A pool that is already made, whose texts are in the store. It reads no input file.

    A drift check uses this, and so does a job on a cluster.
    """

    def __init__(self, store: Store, pool: Pool, pairs: pl.DataFrame) -> None:
        """`pairs` are those whose texts will be needed."""
        self._store = store
        self._pool = pool
        self._pairs = pairs
        self._texts: Texts | None = None

    def pool(self, need: PoolNeed) -> Pool:
        if need is PoolNeed.IDS:
            return replace(self._pool, pairs=self._pool.pairs.select(IDS))
        if need is PoolNeed.TEXTS:
            return self.texts().pool
        return self._pool

    def texts(self) -> Texts:
        if self._texts is None:
            self._texts = load_pair_texts(self._store, self._pool, self._pairs, keep_texts=True)
        if self._texts is None:
            raise SetupError("The store lacks some of the study's texts. `run` puts them back.")
        return self._texts

    def texts_of(self, pool: Pool, pairs: pl.DataFrame) -> Texts:
        if self._texts is not None:
            return self._texts
        return load_pair_texts(self._store, pool, pairs, keep_texts=True) or self.texts()

    def save_to_store(self) -> None:
        """Does nothing: the texts came from the store, and it has the snapshot too."""
