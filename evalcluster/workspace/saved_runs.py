"""Saves what a search function returned in the store, and reads it back."""

import polars as pl

from evalcluster.inputs.columns import RESULT
from evalcluster.inputs.hashes import with_hashes
from evalcluster.workspace.function_calls import ANSWER_SCHEMA
from evalcluster.workspace.workspace import Workspace


class SavedRun:
    """The saved answers of one version of one function.

    A saved table has a row for each result, numbered by `n`. It holds hashes in place of texts,
    which go with the store's other texts so that `store forget` can remove them.
    """

    def __init__(self, workspace: Workspace, key: list[str], *, strings_are_texts: bool) -> None:
        """A result that is a bare string is an id, unless `strings_are_texts`."""
        self._workspace = workspace
        self._text_roles = ["text", "results"] if strings_are_texts else ["text"]
        self._key = [*key, *self._text_roles]

    def add(self, answers: pl.DataFrame) -> None:
        """Saves a table of `ANSWER_SCHEMA`."""
        results = answers.rename({"results": "item"}).explode("item", empty_as_null=True)
        results = results.unnest("item").with_row_index("n")
        tables = []
        for role in self._text_roles:
            title = pl.col("title") if role == "text" else pl.lit(None, pl.String)
            texts = with_hashes(results.select("n", title=title, text=role).drop_nulls("text"))
            tables.append(texts.select("hash", "title", "text"))
            hashes = texts.select("n", pl.col("hash").alias(f"{role}_hash"))
            results = results.join(hashes, on="n", how="left")
        texts = pl.concat(tables)
        if texts.height:
            store = self._workspace.store
            store.add_texts([texts.filter(~pl.col("hash").is_in(store.text_hashes().implode()))])
        self._workspace.records.save_run(self._key, results.drop("title", *self._text_roles))

    def read(self) -> pl.DataFrame:
        """Returns all the saved answers, oldest first, as a table of `ANSWER_SCHEMA`."""
        tables = [pl.DataFrame(schema=ANSWER_SCHEMA)]
        for saved in self._workspace.records.saved_run(self._key):
            results = self._with_texts(saved).sort("n")
            by_query = results.group_by("query_hash", "latency_ms", "seconds")
            tables.append(by_query.agg(results=pl.struct(*RESULT.roles)).select(*ANSWER_SCHEMA))
        return pl.concat(tables)

    def _with_texts(self, results: pl.DataFrame) -> pl.DataFrame:
        """Puts the texts back. Leaves out a query with a text that has been forgotten since."""
        hashes = {
            text_hash
            for role in self._text_roles
            for text_hash in results[f"{role}_hash"].drop_nulls()
        }
        stored = self._workspace.stored_texts(hashes)
        is_forgotten = pl.lit(False)
        for role in self._text_roles:
            if role == "text":
                texts = stored.select("hash", "text", "title")
            else:
                texts = stored.select("hash", results="text")
            results = results.join(texts, left_on=f"{role}_hash", right_on="hash", how="left")
            is_forgotten |= pl.col(f"{role}_hash").is_not_null() & pl.col(role).is_null()
        return results.filter(~is_forgotten.any().over("query_hash"))
