# For KubeRay: copy this job into your Prometheus, whose service account must be able to list pods.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: evalcluster
    scrape_interval: 10s  # a job that has ended waits 30 s for its last scrape
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - role: pod
            label: ray.io/node-type=head
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: evalcluster(-[0-9])?  # a port for each running job, and down when it has none
        action: keep
