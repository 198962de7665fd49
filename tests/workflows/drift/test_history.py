"""`drift --history`, and the same as Prometheus metrics."""

import re

from tests.simulator import hashed_grade
from tests.support.drifting import run_check
from tests.support.labelled import with_two_judges


def test_history_as_a_table_and_as_prometheus_metrics(tmp_path):
    folder = with_two_judges(tmp_path, hashed_grade, hashed_grade, name='a"b\\c')
    metrics = tmp_path / "drift.prom"
    assert folder.cli("drift", "--against", "theirs", "--prometheus", metrics).status == 0
    line = 'evalcluster_drift_kappa{against="theirs",judge="ours",study="a\\"b\\\\c"} 1.0\n'
    assert line in metrics.read_text()
    assert re.search(r"ours +theirs +- +\d+ +1.000", folder.cli("drift", "--history").out)
    assert len(folder.study.drift_history().checks) == 1


def test_an_alarm_lasts_until_the_study_moves_to_another_judge(tmp_path):
    settings = {"queries": 3, "drift": {"min_kappa": 0.5}}
    folder = with_two_judges(tmp_path, hashed_grade, lambda *pair: 1, **settings)
    metrics = tmp_path / "drift.prom"

    def judges_with_alarms_after_check(**options):
        run_check(folder, **options)
        folder.study.drift_history(prometheus=metrics)
        return re.findall(r'alarm{.*,judge="(\w+)".* 1.0', metrics.read_text())

    assert judges_with_alarms_after_check(against="theirs") == ["ours"]
    assert judges_with_alarms_after_check(judge="theirs", against="ours") == ["ours", "theirs"]
    folder.settings["judge"] = "theirs"
    folder.save()
    assert judges_with_alarms_after_check(against="ours") == ["theirs"]
