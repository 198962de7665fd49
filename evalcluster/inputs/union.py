"""The distinct pairs of many runs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from evalcluster.matching import Keys, Rows, in_order, keys_of, numbered

_RESULTS_AT_ONCE = 100_000  # a few queries' worth fit in the processor's cache
_QUERY_BITS = 8


class Top(NamedTuple):
    """One system's pooled results, by query and then rank."""

    query: Rows
    rank: Rows
    key: Keys  # of the document
    row: Rows  # in `doc_id`
    doc_id: pl.Series


def distinct_pairs(tops: Sequence[Top], queries: int) -> tuple[Rows, pl.Series, Rows]:
    """The pairs' queries, rising, and their documents; and the pair of each result of the tops."""
    starts = np.cumsum([0, *(len(top.query) for top in tops)])
    step = int(np.clip(_RESULTS_AT_ONCE * queries // starts[-1], 1, 1 << _QUERY_BITS))
    edges = np.arange(0, queries + step, step)
    ends = np.stack([np.searchsorted(top.query, edges) for top in tops], axis=1)
    offsets = np.cumsum([0, *(len(top.doc_id) for top in tops[:-1])])
    pair = np.empty(starts[-1], np.uint32)

    def among(block: int) -> tuple[Rows, Rows, Rows, Rows]:
        own = list(zip(tops, map(slice, ends[block], ends[block + 1]), strict=True))
        query = np.concatenate([top.query[span] for top, span in own])
        key = np.concatenate([top.key[span] for top, span in own])
        row = np.concatenate([top.row[span] for top, span in own])
        sizes = ends[block + 1] - ends[block]
        high = (query - edges[block]).astype(np.uint64) << np.uint64(64 - _QUERY_BITS)
        first, numbers = numbered(high | key >> np.uint64(_QUERY_BITS))
        shifts = starts[:-1] + ends[block] - (np.cumsum(sizes) - sizes)
        results = (np.arange(len(key)) + np.repeat(shifts, sizes)).astype(np.int32)
        return query[first], row[first] + np.repeat(offsets, sizes)[first], results, numbers

    found, count = [], 0
    with ThreadPoolExecutor(4) as threads:
        for query, rows, results, numbers in threads.map(among, range(len(edges) - 1)):
            pair[results] = numbers + count
            found.append((query, rows))
            count += len(query)
    query, rows = map(np.concatenate, zip(*found, strict=True))
    return query, pl.concat((top.doc_id for top in tops), rechunk=False).gather(rows), pair


def order_by_id(query: Rows, doc_id: pl.Series) -> Rows:
    """Each distinct id is sorted once, and the pairs then sort as whole numbers."""
    first, document = numbered(keys_of(doc_id))
    places = np.empty(len(first), np.uint64)
    places[doc_id.gather(first).arg_sort().to_numpy()] = np.arange(len(first))
    query_bits, bits = int(query[-1]).bit_length(), len(first).bit_length()
    keys = query.astype(np.uint64) << np.uint64(bits) | places[document]
    return in_order(keys << np.uint64(64 - bits - query_bits))[0]
