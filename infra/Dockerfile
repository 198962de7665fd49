# From the repository's root:
#   docker build -f infra/Dockerfile --target cpu -t evalcluster:cpu .
#   docker build -f infra/Dockerfile --target gpu -t evalcluster:gpu .
# Ray needs the same Python and the same Ray on every node, so both targets share a base.
FROM python:3.11-slim-bookworm AS base
# KubeRay's probes call wget. It starts Ray from a login shell, which would drop a virtual
# environment from PATH, so packages go into the system's Python.
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 evalcluster
ENV PIP_NO_CACHE_DIR=1 \
    PIP_ROOT_USER_ACTION=ignore \
    RAY_USAGE_STATS_ENABLED=0 \
    DO_NOT_TRACK=1
WORKDIR /opt/evalcluster
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY evalcluster evalcluster
COPY jobs jobs

FROM base AS gpu
# vLLM compiles kernels as it starts. CUDA's libraries come in its wheels, and the driver from
# the NVIDIA container runtime.
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential \
    && rm -rf /var/lib/apt/lists/*
# vLLM chooses its own torch and transformers.
RUN grep -Ev '^(torch|transformers)==' constraints.txt > /tmp/constraints.txt \
    && pip install --constraint /tmp/constraints.txt '.[vllm,local]'
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    VLLM_NO_USAGE_STATS=1
USER 1000
WORKDIR /home/evalcluster
CMD ["evalcluster", "--help"]

FROM base AS cpu
# The local judge needs --build-arg EXTRAS=local, whose torch takes several gigabytes.
ARG EXTRAS=
RUN pip install --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"
USER 1000
WORKDIR /home/evalcluster
CMD ["evalcluster", "--help"]
