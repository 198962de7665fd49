# The nightly drift check. An alarm fails the night's RayJob, and calls the study's webhook.
# The operator needs its RayCronJob feature gate on.
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: evalcluster-drift
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  jobTemplate:
    clusterSelector:
      ray.io/cluster: evalcluster
    # Name your study's judges here. activeDeadlineSeconds would fail the RayJob and leave the
    # check running on the shared cluster, so `timeout` ends it.
    entrypoint: >-
      timeout --foreground --kill-after=2m 2h
      python /opt/evalcluster/jobs/drift.py /study/evalcluster.toml --against gpt open
