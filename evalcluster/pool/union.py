"""The distinct pairs of many runs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from evalcluster.inputs.ranking import starts
from evalcluster.matching import Rows, numbered
from evalcluster.pool.top_results import SystemTopResults

_RESULTS_AT_ONCE = 200_000  # a few queries' worth fit in the processor's cache
_QUERY_BITS = np.uint64(8)


def distinct_pairs(tops: Sequence[SystemTopResults]) -> tuple[Rows, pl.Series, Rows]:
    """The pairs' queries and documents, sorted by both; and the pair of each result of the tops."""
    sizes = np.stack([top.size for top in tops])
    firsts, queries = starts(sizes.ravel()).reshape(sizes.shape), sizes.shape[1]
    step = int(np.clip(_RESULTS_AT_ONCE * queries // sizes.sum(), 1, 1 << int(_QUERY_BITS)))
    offsets = starts(np.array([top.run.read.height for top in tops]))
    doc_ids = pl.concat((top.run.read["doc_id"] for top in tops), rechunk=False)

    def among(start: int) -> tuple[pl.DataFrame, Rows, Rows]:
        block = slice(start, start + step)
        own, counts = [(top.run, top.results(block)) for top in tops], sizes[:, block]
        key = np.concatenate([run.key[results] for run, results in own])
        row = np.concatenate([run.row[results] for run, results in own])
        query = np.tile(np.arange(counts.shape[1], dtype=np.uint64), len(tops))
        query, totals = np.repeat(query, counts.ravel()), counts.sum(axis=1)
        first, numbers = numbered(query << (np.uint64(64) - _QUERY_BITS) | key >> _QUERY_BITS)
        doc_id = doc_ids.gather(row[first] + np.repeat(offsets, totals)[first])
        query = query[first].astype(np.uint8)
        order = doc_id.arg_sort().to_numpy()
        order = order[np.argsort(query[order], kind="stable")]
        places = np.empty(len(order), np.uint32)
        places[order] = np.arange(len(order), dtype=np.uint32)
        results = np.arange(len(key)) + np.repeat(firsts[:, start] - starts(totals), totals)
        pairs = pl.DataFrame({"query": query + np.uint32(start), "doc_id": doc_id.gather(order)})
        return pairs, results.astype(np.uint32), places[numbers]

    pair, found, count = np.empty(sizes.sum(), np.uint32), [], 0
    with ThreadPoolExecutor(4) as threads:
        for pairs, results, numbers in threads.map(among, range(0, queries, step)):
            pair[results] = numbers + count
            found.append(pairs)
            count += pairs.height
    pairs = pl.concat(found, rechunk=True)
    return pairs["query"].to_numpy(), pairs["doc_id"], pair
