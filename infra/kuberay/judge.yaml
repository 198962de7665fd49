# Judges the study in the evalcluster-study ConfigMap, whose inputs are on S3.
# `kubectl create -f` starts one; start another to resume.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: evalcluster-judge-
spec:
  clusterSelector:
    ray.io/cluster: evalcluster
  entrypoint: python /opt/evalcluster/jobs/judge.py /study/evalcluster.toml
  # Ray would kill a stopped job after 3 s, and with it the calls in flight.
  runtimeEnvYAML: |
    env_vars:
      RAY_JOB_STOP_WAIT_TIME_S: "120"
