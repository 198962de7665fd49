# A Ray head, workers and an S3 server on one machine. See docs/clusters.md.
name: evalcluster

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${EVALCLUSTER_S3_KEY:?choose a name for the S3 user}
  AWS_SECRET_ACCESS_KEY: ${EVALCLUSTER_S3_SECRET:?set it to the output of openssl rand -hex 24}

x-node: &node
  image: evalcluster:cpu
  pull_policy: never
  init: true
  shm_size: 2gb
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &environment
    <<: *s3-keys
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_DEFAULT_REGION: us-east-1
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to the output of openssl rand -hex 32}
    # Passed on if your shell has them. Add any that api_key_env or webhook_env names.
    OPENAI_API_KEY:
    ANTHROPIC_API_KEY:
    HF_TOKEN:

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    # The master, volume and filer ask for no key, so they stay on the container's loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -volume.max=0
      - -master.volumeSizeLimitMB=1024
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]

  bucket:
    <<: *node
    # The one service that builds the image; the others wait for it.
    pull_policy: build
    build: { context: .., dockerfile: infra/Dockerfile, target: cpu }
    depends_on: [s3]
    restart: on-failure:20
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        if not any(b["Name"] == "evalcluster" for b in s3.list_buckets()["Buckets"]):
            s3.create_bucket(Bucket="evalcluster")

  head:
    <<: *node
    depends_on: [bucket]
    command: [ray, start, --block, --head, --port=6379, --dashboard-host=0.0.0.0]
    environment:
      <<: *environment
      EVALCLUSTER_METRICS: 0.0.0.0:9464
    ports: ["127.0.0.1:8265:8265"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8265/api/gcs_healthz"]
      interval: 5s
      start_period: 60s

  worker: &worker
    <<: *node
    depends_on:
      head: { condition: service_healthy }
    restart: unless-stopped
    command: [ray, start, --block, "--address=head:6379"]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: evalcluster:gpu
    pull_policy: build
    build: { context: .., dockerfile: infra/Dockerfile, target: gpu }
    shm_size: 16gb
    volumes: ["weights:/home/evalcluster"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  prometheus:
    profiles: [metrics]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

volumes:
  s3:
  weights:
