import pytest

from tests.support.studies import CURRENT_MODEL, judge_on


@pytest.fixture
def unjudged(make, simulator):
    """The default study, with a judge that has no retirement date for the report to warn of."""
    return make(judge_on(simulator, model=CURRENT_MODEL))
