"""Fixtures that the tests of several commands share."""

import time
from datetime import UTC, date, datetime

import pytest

from tests.simulator import Simulator
from tests.support.labelled import BAD, FAIR, GOOD, LabelledFolder
from tests.support.migrating import grade_by_number
from tests.support.studies import CURRENT_MODEL, MODELS, Folder, judge_on


@pytest.fixture
def today():
    """Today's date, in a time zone where it is about noon, so that it lasts for the test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", f"NOON{datetime.now(UTC).hour - 12:+d}")
        time.tzset()
        yield date.today()
    time.tzset()


@pytest.fixture
def tagged(tmp_path):
    """A study whose 47 queries have the tags `kind`, `url` and `length`.

    s0 wins the 32 questions and the 3 code queries. s1 wins the 12 keyword queries, on which the
    systems do worse.
    """
    folder = LabelledFolder(tmp_path / "study", queries=47)
    kinds = ["question"] * 32 + ["keyword"] * 12 + ["code"] * 3
    kinds = dict(zip(folder.queries, kinds, strict=True))
    for query, kind in kinds.items():
        rankings = (BAD, FAIR, BAD) if kind == "keyword" else (GOOD, FAIR, FAIR[::-1])
        for run, ranking in zip(folder.runs.values(), rankings, strict=True):
            random_document = run[query][0]  # so that queries of one kind differ a little
            run[query] = ranking if random_document in ranking else [*ranking, random_document]
    folder.tags = {
        "kind": kinds,
        "url": {query: f"u{query}" for query in kinds},
        "length": {query: length for length, query in enumerate(kinds)},
    }
    return folder.save()


@pytest.fixture
def with_attributes(tmp_path):
    """A study of bm25 and four hybrids, whose `dimensions` matter and whose `weight` does not."""
    folder = LabelledFolder(tmp_path / "study", systems=0)
    systems = {"bm25": {"attributes": {"family": "lexical"}}}
    folder.runs["bm25"] = dict.fromkeys(folder.queries, ("d11", "d14"))
    for dimensions, ranking in ((64, FAIR), (256, GOOD)):
        for weight in (0.5, 1.0):
            name = f"h{dimensions}-{weight}"
            folder.runs[name] = dict.fromkeys(folder.queries, ranking)
            attributes = {"family": "hybrid", "dimensions": dimensions, "weight": weight}
            systems[name] = {"attributes": attributes}
    folder.settings["systems"] = systems
    return folder.save()


@pytest.fixture(scope="session")
def _judged_original(tmp_path_factory):
    with Simulator() as simulator:
        folder = Folder(tmp_path_factory.mktemp("judged"), judge_on(simulator, model=CURRENT_MODEL))
        folder.run()
    return folder


@pytest.fixture
def judged(_judged_original, tmp_path, simulator):
    """The default study, already judged by a model with no retirement date."""
    return _judged_original.copy_to(tmp_path / "study", simulator)


@pytest.fixture(scope="session")
def retired_original(tmp_path_factory):
    """The study that `retired` copies. Tests must not change it."""
    with Simulator() as simulator:
        simulator.grade = grade_by_number
        path = tmp_path_factory.mktemp("retired")
        folder = Folder(path, judge_on(simulator), queries=40, systems=0)
        for number, name in enumerate(("good", "fair", "poor")):
            ranking = [f"d{5 * number + rank}" for rank in range(5)]
            folder.runs[name] = dict.fromkeys(folder.queries, ranking)
        folder.settings["judges"]["luna"] = judge_on(simulator, model=CURRENT_MODEL)
        folder.settings["judge"] = "main"
        folder.save().run()
    return folder


@pytest.fixture
def retired(retired_original, tmp_path, simulator):
    """A study of the systems good, fair and poor, judged by a model that no longer answers.

    It has 40 queries of 15 pairs each, and a second judge, luna, that has graded nothing yet.
    """
    simulator.grade = grade_by_number
    simulator.aliases[MODELS["openai"]] = "gone"
    return retired_original.copy_to(tmp_path / "study", simulator)
