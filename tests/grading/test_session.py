"""What a judging session does for any workflow."""

import pytest

from evalcluster import SetupError
from evalcluster.grading.open_grades import open_grades
from evalcluster.workspace.pool_source import PoolNeed


def test_a_judges_error_fails_a_command_whose_workflow_does_not_raise_it(make, monkeypatch):
    folder = make(queries=3)
    monkeypatch.setenv("JUDGE_KEY", "not-the-key")
    with pytest.raises(SetupError, match="key"), folder.study._session({}) as session:
        grades = open_grades(session.workspace, None)
        session.get_grades({grades: grades.pool(PoolNeed.TEXTS).pairs})
