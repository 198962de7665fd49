"""Small studies and bare judges, for the tests of judges."""

from pathlib import Path

from evalcluster.judges.judge import make_judge
from evalcluster.settings import JudgeSettings
from evalcluster.settings.validation import validated

# Options for the `make` fixture.
ONE_PAIR = {"queries": 1, "systems": 1, "depth": 1, "documents": 1}
TEN_PAIRS = {"queries": 2, "systems": 1}


def judge_from(table, base=Path("/nowhere")):
    """Returns the judge that a [judges.main] table describes, with no study around it."""
    return make_judge("main", validated(table, JudgeSettings, "evalcluster.toml"), base)
