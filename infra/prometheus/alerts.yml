# A job's series end with it, so rules about how it ended look back with last_over_time.
groups:
  - name: evalcluster-jobs
    rules:
      - alert: EvalclusterStalled
        expr: |
          evalcluster_pairs_pending{mode="online"} > 0
            and sum without (outcome) (increase(evalcluster_pairs_total[10m])) == 0
        for: 30m  # the time that a replica has to start
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.study }}: {{ $labels.judge }} is judging nothing. The job's log says what it waits for."

      - alert: EvalclusterPairsFailing
        expr: |
          sum without (outcome) (increase(evalcluster_pairs_total{outcome="failed"}[10m])) > 10
            > 0.05 * sum without (outcome) (increase(evalcluster_pairs_total[10m]))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.study }}: {{ $labels.judge }} fails over 5% of pairs. See `evalcluster store failures`."

      - alert: EvalclusterStopped
        expr: last_over_time(evalcluster_stopped[1h]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.study }}: {{ $labels.judge }} stopped with pairs left. The job's log says why."

      - alert: EvalclusterBudgetNearlySpent
        expr: |
          sum by (instance) (evalcluster_spend_usd_total)
            > 0.9 * sum by (instance) (evalcluster_budget_usd)
        labels: {severity: info}
        annotations:
          summary: "The job at {{ $labels.instance }} has spent over 90% of budget_usd."

      # A job aims at 98.5% of its quota, so high use is no fault. Being refused at low use is.
      - alert: EvalclusterQuotaContended
        expr: |
          max without (limit) (evalcluster_quota_use_ratio) < 0.5
            and rate(evalcluster_throttled_total[5m]) > 0.01 * rate(evalcluster_calls_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.study }}: {{ $labels.judge }} gets 429s at under half its quota. Other work shares the account."

      - alert: EvalclusterServersFailing
        expr: increase(evalcluster_server_outages_total[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.study }}: the vLLM servers of {{ $labels.judge }} keep going down."

  # Each nightly check may run on another pod, and only the latest counts. Judges that a later
  # check no longer reports on, as after a migration, do not count at all.
  - name: evalcluster-drift
    rules:
      - record: evalcluster:latest_drift_check
        expr: |
          topk by (study, judge, against) (1, last_over_time(evalcluster_drift_timestamp_seconds[7d]))
            unless on (study, judge, against) (
              max by (study, judge, against) (last_over_time(evalcluster_drift_as_of_seconds[7d]))
                < on (study) group_left ()
              max by (study) (last_over_time(evalcluster_drift_as_of_seconds[7d])))

      - alert: EvalclusterDriftAlarm
        expr: last_over_time(evalcluster_drift_alarm[7d]) == 1 and evalcluster:latest_drift_check
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.study }}: the check of {{ $labels.judge }} against {{ $labels.against }} raised an alarm."

      # Between two judges κ can be low and do no harm, so this is for a judge against itself.
      - alert: EvalclusterJudgeUnsteady
        expr: |
          last_over_time(evalcluster_drift_kappa[7d]) < 0.6
            and evalcluster:latest_drift_check
            and on (study, judge, against) label_replace(
              max by (study, judge) (evalcluster:latest_drift_check), "against", "$1", "judge", "(.*)")
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.study }}: {{ $labels.judge }} agrees with its own grades at κ {{ $value }}."

      - alert: EvalclusterRankingsDisagree
        expr: last_over_time(evalcluster_drift_rho[7d]) < 0.8 and evalcluster:latest_drift_check
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.study }}: {{ $labels.judge }} and {{ $labels.against }} order the systems at ρ {{ $value }}."

      - alert: EvalclusterDriftCheckOverdue
        expr: time() - max by (study) (evalcluster:latest_drift_check) > 36 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.study }}: no drift check has completed for 36 hours."
