# promtool test rules alerts.test.yml
rule_files:
  - alerts.yml
evaluation_interval: 5m

tests:
  - name: no progress, unless it is a batch
    interval: 1m
    input_series:
      - series: 'evalcluster_pairs_pending{study="s",judge="a",mode="online"}'
        values: 5+0x60
      - series: 'evalcluster_pairs_total{study="s",judge="a",mode="online",outcome="graded"}'
        values: 7+0x60
      - series: 'evalcluster_pairs_pending{study="s",judge="busy",mode="online"}'
        values: 100-1x60
      - series: 'evalcluster_pairs_total{study="s",judge="busy",mode="online",outcome="graded"}'
        values: 0+1x60
      - series: 'evalcluster_pairs_pending{study="s",judge="b",mode="batch"}'
        values: 5+0x60
      - series: 'evalcluster_pairs_total{study="s",judge="b",mode="batch",outcome="graded"}'
        values: 0+0x60
    alert_rule_test:
      - alertname: EvalclusterStalled
        eval_time: 20m
        exp_alerts: []
      - alertname: EvalclusterStalled
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, study: s, judge: a, mode: online}
            exp_annotations:
              summary: "s: a is judging nothing. The job's log says what it waits for."

  - name: many failures, not a small share or a handful
    interval: 1m
    input_series:
      - series: 'evalcluster_pairs_total{study="s",judge="a",outcome="graded"}'
        values: 0+90x20
      - series: 'evalcluster_pairs_total{study="s",judge="a",outcome="failed"}'
        values: 0+10x20
      - series: 'evalcluster_pairs_total{study="s",judge="b",outcome="graded"}'
        values: 0+990x20
      - series: 'evalcluster_pairs_total{study="s",judge="b",outcome="failed"}'
        values: 0+10x20
      - series: 'evalcluster_pairs_total{study="s",judge="c",outcome="failed"}'
        values: 0+0x10 3+0x9
    alert_rule_test:
      - alertname: EvalclusterPairsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, study: s, judge: a}
            exp_annotations:
              summary: "s: a fails over 5% of pairs. See `evalcluster store failures`."

  - name: a stop outlasts its job
    interval: 1m
    input_series:
      - series: 'evalcluster_stopped{study="s",judge="a"}'
        values: 0 0 1 stale
      - series: 'evalcluster_stopped{study="s",judge="b"}'
        values: 0 0 0 stale
    alert_rule_test:
      - alertname: EvalclusterStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, study: s, judge: a}
            exp_annotations:
              summary: "s: a stopped with pairs left. The job's log says why."
      - alertname: EvalclusterStopped
        eval_time: 70m
        exp_alerts: []

  - name: two judges on one budget
    interval: 1m
    input_series:
      - series: 'evalcluster_spend_usd_total{study="s",judge="a",instance="head"}'
        values: 0+1x20
      - series: 'evalcluster_spend_usd_total{study="s",judge="b",instance="head"}'
        values: 0+1x20
      - series: 'evalcluster_budget_usd{instance="head"}'
        values: 32+0x20
    alert_rule_test:
      - alertname: EvalclusterBudgetNearlySpent
        eval_time: 10m
        exp_alerts: []
      - alertname: EvalclusterBudgetNearlySpent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: info, instance: head}
            exp_annotations:
              summary: "The job at head has spent over 90% of budget_usd."

  - name: 429s below the quota
    interval: 1m
    input_series:
      - series: 'evalcluster_quota_use_ratio{study="s",judge="a",limit="requests"}'
        values: 0.1+0x30
      - series: 'evalcluster_quota_use_ratio{study="s",judge="a",limit="tokens"}'
        values: 0.3+0x30
      - series: 'evalcluster_throttled_total{study="s",judge="a"}'
        values: 0+5x30
      - series: 'evalcluster_calls_total{study="s",judge="a"}'
        values: 0+100x30
      - series: 'evalcluster_quota_use_ratio{study="s",judge="full",limit="requests"}'
        values: 0.1+0x30
      - series: 'evalcluster_quota_use_ratio{study="s",judge="full",limit="tokens"}'
        values: 0.98+0x30
      - series: 'evalcluster_throttled_total{study="s",judge="full"}'
        values: 0+5x30
      - series: 'evalcluster_calls_total{study="s",judge="full"}'
        values: 0+100x30
    alert_rule_test:
      - alertname: EvalclusterQuotaContended
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, study: s, judge: a}
            exp_annotations:
              summary: "s: a gets 429s at under half its quota. Other work shares the account."

  - name: more than one restart
    interval: 1m
    input_series:
      - series: 'evalcluster_server_outages_total{study="s",judge="a"}'
        values: 0+1x10
      - series: 'evalcluster_server_outages_total{study="s",judge="b"}'
        values: 0 1+0x9
    alert_rule_test:
      - alertname: EvalclusterServersFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, study: s, judge: a}
            exp_annotations:
              summary: "s: the vLLM servers of a keep going down."

  - name: a bad night, a good one on another pod, then none
    interval: 24h
    input_series:
      - series: 'evalcluster_drift_timestamp_seconds{study="s",judge="a",against="a",instance="one"}'
        values: 1
      - series: 'evalcluster_drift_alarm{study="s",judge="a",against="a",instance="one"}'
        values: 1
      - series: 'evalcluster_drift_kappa{study="s",judge="a",against="a",instance="one"}'
        values: 0.5
      - series: 'evalcluster_drift_timestamp_seconds{study="s",judge="a",against="b",instance="one"}'
        values: 1
      - series: 'evalcluster_drift_kappa{study="s",judge="a",against="b",instance="one"}'
        values: 0.1
      - series: 'evalcluster_drift_rho{study="s",judge="a",against="b",instance="one"}'
        values: 0.7
      - series: 'evalcluster_drift_timestamp_seconds{study="s",judge="a",against="a",instance="two"}'
        values: _ 86400
      - series: 'evalcluster_drift_alarm{study="s",judge="a",against="a",instance="two"}'
        values: _ 0
      - series: 'evalcluster_drift_kappa{study="s",judge="a",against="a",instance="two"}'
        values: _ 0.9
      - series: 'evalcluster_drift_timestamp_seconds{study="s",judge="a",against="b",instance="two"}'
        values: _ 86400
      - series: 'evalcluster_drift_rho{study="s",judge="a",against="b",instance="two"}'
        values: _ 0.95
    alert_rule_test:
      - alertname: EvalclusterDriftAlarm
        eval_time: 12h
        exp_alerts:
          - exp_labels: {severity: critical, study: s, judge: a, against: a, instance: one}
            exp_annotations:
              summary: "s: the check of a against a raised an alarm."
      - alertname: EvalclusterJudgeUnsteady
        eval_time: 12h
        exp_alerts:
          - exp_labels: {severity: warning, study: s, judge: a, against: a, instance: one}
            exp_annotations:
              summary: "s: a agrees with its own grades at κ 0.5."
      - alertname: EvalclusterRankingsDisagree
        eval_time: 12h
        exp_alerts:
          - exp_labels: {severity: warning, study: s, judge: a, against: b, instance: one}
            exp_annotations:
              summary: "s: a and b order the systems at ρ 0.7."
      - alertname: EvalclusterDriftAlarm
        eval_time: 30h
        exp_alerts: []
      - alertname: EvalclusterJudgeUnsteady
        eval_time: 30h
        exp_alerts: []
      - alertname: EvalclusterRankingsDisagree
        eval_time: 30h
        exp_alerts: []
      - alertname: EvalclusterDriftCheckOverdue
        eval_time: 59h
        exp_alerts: []
      - alertname: EvalclusterDriftCheckOverdue
        eval_time: 61h
        exp_alerts:
          - exp_labels: {severity: warning, study: s}
            exp_annotations:
              summary: "s: no drift check has completed for 36 hours."

  - name: the alarm of a judge that the study has left
    interval: 1h
    input_series:
      - series: 'evalcluster_drift_timestamp_seconds{study="s",judge="old",against="old"}'
        values: 1
      - series: 'evalcluster_drift_as_of_seconds{study="s",judge="old",against="old"}'
        values: 1
      - series: 'evalcluster_drift_alarm{study="s",judge="old",against="old"}'
        values: 1
      - series: 'evalcluster_drift_timestamp_seconds{study="s",judge="new",against="new"}'
        values: _ 3600
      - series: 'evalcluster_drift_as_of_seconds{study="s",judge="new",against="new"}'
        values: _ 3600
      - series: 'evalcluster_drift_alarm{study="s",judge="new",against="new"}'
        values: _ 0
    alert_rule_test:
      - alertname: EvalclusterDriftAlarm
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, study: s, judge: old, against: old}
            exp_annotations:
              summary: "s: the check of old against old raised an alarm."
      - alertname: EvalclusterDriftAlarm
        eval_time: 90m
        exp_alerts: []
