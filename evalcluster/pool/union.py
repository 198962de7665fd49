"""Finds the distinct (query, document) pairs among the results of many runs.

A pool can come from tens of millions of results. So they are compared by the hashes of their ids,
and a few queries at a time, which keeps the sorting within the processor's cache.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from evalcluster.inputs.ranking import starts
from evalcluster.matching import Rows, number_distinct
from evalcluster.pool.top_results import SystemTopResults

_RESULTS_PER_BLOCK = 200_000
# A pair's key is its query's index in the block, in the top bits, and then its document's hash.
_QUERY_BITS = np.uint64(8)
_MOST_QUERIES_PER_BLOCK = 1 << int(_QUERY_BITS)
_THREADS = 4


class _BlockPairs(NamedTuple):
    """The distinct pairs of a few queries."""

    pairs: pl.DataFrame  # query (its index) and doc_id, sorted by both
    results: Rows  # the indexes of these queries' results among all the results
    result_pair: Rows  # for each of those results, its row in `pairs`


def distinct_pairs(tops: Sequence[SystemTopResults]) -> tuple[Rows, pl.Series, Rows]:
    """Returns each pair's query and its document, sorted by both, and each result's pair.

    The results are in the order of systems, then queries, then ranks.
    """
    sizes = np.stack([top.size for top in tops])  # systems × queries
    list_starts = starts(sizes.ravel()).reshape(sizes.shape)
    query_count = sizes.shape[1]
    block_size = _RESULTS_PER_BLOCK * query_count // sizes.sum()
    block_size = int(np.clip(block_size, 1, _MOST_QUERIES_PER_BLOCK))
    all_doc_ids = pl.concat((top.run.table["doc_id"] for top in tops), rechunk=False)
    doc_id_starts = starts(np.array([top.run.table.height for top in tops]))  # of each system

    def pairs_of_block(first_query: int) -> _BlockPairs:
        block = slice(first_query, first_query + block_size)
        block_sizes = sizes[:, block]
        system_sizes = block_sizes.sum(axis=1)
        selections = [(top.run, top.results(block)) for top in tops]
        doc_key = np.concatenate([run.key[results] for run, results in selections])
        row = np.concatenate([run.row[results] for run, results in selections])
        list_query = np.tile(np.arange(block_sizes.shape[1], dtype=np.uint64), len(tops))
        query = np.repeat(list_query, block_sizes.ravel())

        pair_key = query << (np.uint64(64) - _QUERY_BITS) | doc_key >> _QUERY_BITS
        first_result, result_pair = number_distinct(pair_key)
        doc_id_rows = row[first_result] + np.repeat(doc_id_starts, system_sizes)[first_result]
        doc_id = all_doc_ids.gather(doc_id_rows)
        pair_query = query[first_result].astype(np.uint8)

        # The pairs are in the order of their keys: by query already, but not yet by document id.
        order = doc_id.arg_sort().to_numpy()
        order = order[np.argsort(pair_query[order], kind="stable")]
        sorted_row = np.empty(len(order), np.uint32)
        sorted_row[order] = np.arange(len(order), dtype=np.uint32)
        pairs = pl.DataFrame(
            {"query": pair_query + np.uint32(first_query), "doc_id": doc_id.gather(order)}
        )
        offsets = np.repeat(list_starts[:, first_query] - starts(system_sizes), system_sizes)
        results = np.arange(len(doc_key)) + offsets
        return _BlockPairs(pairs, results.astype(np.uint32), sorted_row[result_pair])

    result_pair = np.empty(sizes.sum(), np.uint32)
    tables = []
    pair_count = 0
    with ThreadPoolExecutor(_THREADS) as threads:
        for block in threads.map(pairs_of_block, range(0, query_count, block_size)):
            result_pair[block.results] = block.result_pair + pair_count
            tables.append(block.pairs)
            pair_count += block.pairs.height
    pairs = pl.concat(tables, rechunk=True)
    return pairs["query"].to_numpy(), pairs["doc_id"], result_pair
