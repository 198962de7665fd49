# For the Compose stack, or any head whose environment has EVALCLUSTER_METRICS=0.0.0.0:9464.
global:
  scrape_interval: 10s  # a job that has ended waits 30 s for its last scrape
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # Each running job takes one of these ports, so a target is down whenever it has no job.
  - job_name: evalcluster
    static_configs:
      - targets: ["head:9464", "head:9465", "head:9466", "head:9467"]
