"""A small study that is built in Python, with no files."""

from evalcluster import Study

QUERIES = {f"q{number}": f"question {number}" for number in range(12)}
CORPUS = {str(number): f"passage {number}" for number in range(6)}
# A judge that finds document 1 relevant to every query, and no other.
LABELS = {"provider": "labels", "path": {query: {"1": 1} for query in QUERIES}, "missing": 0}


def build(**settings):
    """Returns a study of `QUERIES`, judged by `LABELS` on RR@3, with no systems yet."""
    defaults = {"queries": QUERIES, "judges": {"people": LABELS}, "metrics": ["RR@3"]}
    return Study.build("test", **defaults | settings)


def systems_by_name(study):
    return {system.name: system for system in study.compare().systems}
