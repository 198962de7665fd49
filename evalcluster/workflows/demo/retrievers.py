"""Six small retrievers. Each scores every document for every query: queries × documents."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from evalcluster.stats.rankings import Floats

Documents = list[dict[str, str]]
Analyser = Callable[[str], list[str]]

_STOP = frozenset("a an and do for how i in into is it its of on the this to with".split())  # noqa: SIM905


def words(text: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def stems(text: str) -> list[str]:
    kept = (word for word in words(text) if word not in _STOP)
    return [re.sub(r"(?<=...)(ing|ed|ies|es|s|ly|y|e)$", "", word) for word in kept]


def trigrams(text: str) -> list[str]:
    return [f" {word} "[at : at + 3] for word in words(text) for at in range(len(word))]


def _counts(queries: list[str], texts: list[str], analyse: Analyser) -> tuple[Floats, Floats]:
    """Term counts of the queries and of the texts, over the texts' vocabulary."""
    bags = [Counter(analyse(text)) for text in (*queries, *texts)]
    vocabulary = sorted({term for bag in bags[len(queries) :] for term in bag})
    columns = {term: column for column, term in enumerate(vocabulary)}
    counts = np.zeros((len(bags), len(columns)))
    for row, bag in enumerate(bags):
        for term in bag.keys() & columns.keys():
            counts[row, columns[term]] = bag[term]
    return counts[: len(queries)], counts[len(queries) :]


def _idf(counts: Floats) -> Floats:
    holders = (counts > 0).sum(axis=0)
    return np.asarray(np.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5)))


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))


def _bm25(queries: list[str], texts: list[str], analyse: Analyser) -> Floats:
    asked, counts = _counts(queries, texts, analyse)
    length = counts.sum(axis=1, keepdims=True)
    saturated = counts * 2.2 / (counts + 1.2 * (0.25 + 0.75 * length / length.mean()))
    return np.asarray(asked @ (saturated * _idf(counts)).T)


def _tfidf(queries: list[str], texts: list[str], analyse: Analyser) -> tuple[Floats, Floats]:
    asked, counts = _counts(queries, texts, analyse)
    return _unit(np.log1p(asked) * _idf(counts)), _unit(np.log1p(counts) * _idf(counts))


def _cosine(queries: list[str], texts: list[str], analyse: Analyser) -> Floats:
    asked, held = _tfidf(queries, texts, analyse)
    return asked @ held.T


def _latent(queries: list[str], texts: list[str]) -> Floats:
    asked, held = _tfidf(queries, texts, stems)
    _, directions = np.linalg.eigh(held @ held.T)
    basis = _unit(directions[:, -150:].T @ held).T
    return _unit(asked @ basis) @ _unit(held @ basis).T


def _fused(*scores: Floats) -> Floats:
    """Reciprocal rank fusion."""
    ranks = [(-own).argsort(axis=1, kind="stable").argsort(axis=1) + 1 for own in scores]
    return np.asarray(sum(1 / (60 + rank) for rank in ranks))


def retrieve(queries: list[str], documents: Documents) -> dict[str, Floats]:
    """The last system is the one that the demo adds later."""
    texts = [f"{document['title']} {document['text']}" for document in documents]
    stemmed, by_trigrams = _bm25(queries, texts, stems), _cosine(queries, texts, trigrams)
    return {
        "bm25": _bm25(queries, texts, words),
        "bm25-stemmed": stemmed,
        "names-only": _bm25(queries, [document["title"] for document in documents], trigrams),
        "trigrams": by_trigrams,
        "hybrid": _fused(stemmed, by_trigrams),
        "lsa": _latent(queries, texts),
    }
