"""The distinct pairs of many runs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from evalcluster.inputs.ranking import starts
from evalcluster.inputs.tops import Top
from evalcluster.matching import Rows, in_order, keys_of, numbered

_RESULTS_AT_ONCE = 200_000  # a few queries' worth fit in the processor's cache
_QUERY_BITS = np.uint64(8)


def distinct_pairs(tops: Sequence[Top]) -> tuple[Rows, pl.Series, Rows]:
    """The pairs' queries and documents, sorted by both; and the pair of each result of the tops."""
    query, doc_id, pair = _by_query(tops)
    order = _order_by_id(query, doc_id)
    places = np.empty(len(order), np.uint32)
    places[order] = np.arange(len(order), dtype=np.uint32)
    return query, doc_id.gather(order), places[pair]


def _by_query(tops: Sequence[Top]) -> tuple[Rows, pl.Series, Rows]:
    sizes = np.stack([top.size for top in tops])
    firsts, queries = starts(sizes.ravel()).reshape(sizes.shape), sizes.shape[1]
    step = int(np.clip(_RESULTS_AT_ONCE * queries // sizes.sum(), 1, 1 << int(_QUERY_BITS)))
    offsets = starts(np.array([top.run.read.height for top in tops]))
    pair = np.empty(sizes.sum(), np.uint32)

    def among(start: int) -> tuple[Rows, Rows, Rows, Rows]:
        block = slice(start, start + step)
        own, counts = [(top.run, top.results(block)) for top in tops], sizes[:, block]
        key = np.concatenate([run.key[results] for run, results in own])
        row = np.concatenate([run.row[results] for run, results in own])
        query = np.tile(np.arange(counts.shape[1], dtype=np.uint64), len(tops))
        query, totals = np.repeat(query, counts.ravel()), counts.sum(axis=1)
        first, numbers = numbered(query << (np.uint64(64) - _QUERY_BITS) | key >> _QUERY_BITS)
        results = np.arange(len(key)) + np.repeat(firsts[:, start] - starts(totals), totals)
        rows = (row[first] + np.repeat(offsets, totals)[first]).astype(np.uint32)
        return query[first].astype(np.uint32) + start, rows, results.astype(np.uint32), numbers

    found, count = [], 0
    with ThreadPoolExecutor(4) as threads:
        for query, rows, results, numbers in threads.map(among, range(0, queries, step)):
            pair[results] = numbers + count
            found.append((query, rows))
            count += len(query)
    query, rows = map(np.concatenate, zip(*found, strict=True))
    doc_ids = pl.concat((top.run.read["doc_id"] for top in tops), rechunk=False)
    return query, doc_ids.gather(rows), pair


def _order_by_id(query: Rows, doc_id: pl.Series) -> Rows:
    """Each distinct id is sorted once, and the pairs then sort as whole numbers."""
    first, document = numbered(keys_of(doc_id))
    places = np.empty(len(first), np.uint64)
    places[doc_id.gather(first).arg_sort().to_numpy()] = np.arange(len(first))
    query_bits, bits = int(query[-1]).bit_length(), len(first).bit_length()
    keys = query.astype(np.uint64) << np.uint64(bits) | places[document]
    return in_order(keys << np.uint64(64 - bits - query_bits))[0]
