"""Six small retrievers. Each scores every document for every query: queries × documents."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from evalcluster.stats.rankings import Floats

Documents = list[dict[str, str]]
Analyser = Callable[[str], list[str]]

_STOP_WORDS = frozenset("a an and do for how i in into is it its of on the this to with".split())  # noqa: SIM905


def words(text: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def stems(text: str) -> list[str]:
    kept = (word for word in words(text) if word not in _STOP_WORDS)
    return [re.sub(r"(?<=...)(ing|ed|ies|es|s|ly|y|e)$", "", word) for word in kept]


def trigrams(text: str) -> list[str]:
    return [f" {word} "[start : start + 3] for word in words(text) for start in range(len(word))]


def _term_counts(queries: list[str], texts: list[str], analyse: Analyser) -> tuple[Floats, Floats]:
    """Returns term counts of the queries and of the texts, over the texts' vocabulary."""
    bags = [Counter(analyse(text)) for text in (*queries, *texts)]
    vocabulary = sorted({term for bag in bags[len(queries) :] for term in bag})
    columns = {term: column for column, term in enumerate(vocabulary)}
    counts = np.zeros((len(bags), len(columns)))
    for row, bag in enumerate(bags):
        for term in bag.keys() & columns.keys():
            counts[row, columns[term]] = bag[term]
    return counts[: len(queries)], counts[len(queries) :]


def _idf(counts: Floats) -> Floats:
    document_frequency = (counts > 0).sum(axis=0)
    return np.asarray(
        np.log(1 + (len(counts) - document_frequency + 0.5) / (document_frequency + 0.5))
    )


def _normalised(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))


def _bm25(queries: list[str], texts: list[str], analyse: Analyser) -> Floats:
    query_vectors, counts = _term_counts(queries, texts, analyse)
    length = counts.sum(axis=1, keepdims=True)
    saturated = counts * 2.2 / (counts + 1.2 * (0.25 + 0.75 * length / length.mean()))
    return np.asarray(query_vectors @ (saturated * _idf(counts)).T)


def _tfidf(queries: list[str], texts: list[str], analyse: Analyser) -> tuple[Floats, Floats]:
    query_vectors, counts = _term_counts(queries, texts, analyse)
    return _normalised(np.log1p(query_vectors) * _idf(counts)), _normalised(
        np.log1p(counts) * _idf(counts)
    )


def _cosine(queries: list[str], texts: list[str], analyse: Analyser) -> Floats:
    query_vectors, text_vectors = _tfidf(queries, texts, analyse)
    return query_vectors @ text_vectors.T


def _latent(queries: list[str], texts: list[str]) -> Floats:
    """Returns cosines after latent semantic analysis, in 150 dimensions."""
    query_vectors, text_vectors = _tfidf(queries, texts, stems)
    _, directions = np.linalg.eigh(text_vectors @ text_vectors.T)
    basis = _normalised(directions[:, -150:].T @ text_vectors).T
    return _normalised(query_vectors @ basis) @ _normalised(text_vectors @ basis).T


def _fused(*scores: Floats) -> Floats:
    """Returns the reciprocal rank fusion of some systems' scores."""
    ranks = [
        (-system_scores).argsort(axis=1, kind="stable").argsort(axis=1) + 1
        for system_scores in scores
    ]
    return np.asarray(sum(1 / (60 + rank) for rank in ranks))


def retrieve(queries: list[str], documents: Documents) -> dict[str, Floats]:
    """Returns each system's scores. The last system is the one that the demo adds later."""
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
