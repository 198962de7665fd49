PYTHON ?= python3
BIN := .venv/bin
MODEL := cross-encoder/ms-marco-MiniLM-L6-v2
VLLM ?= vllm
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --durations 25
TWO_PROCESSES := --numprocesses 2 --dist loadgroup

.PHONY: demo test test-all test-real lint format install bench real-vllm clean

demo: .venv/installed
	$(BIN)/evalcluster demo

# The quick tests, which need only the Python packages.
test: .venv/installed
	$(PYTEST) $(TWO_PROCESSES) -m "not slow and not real"

# The slow tests, which need public data, the local judge's model, S3 or another server.
test-all: install
	$(PYTEST) $(TWO_PROCESSES) -m "slow and not real"

# The tests on a real vLLM, such as a CPU build in an environment of its own: make test-real VLLM=PATH
test-real: .venv/installed
	EVALCLUSTER_TEST_VLLM=$(VLLM) $(PYTEST) -m real

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Everything that needs the network, so that the tests do not.
install: .venv/installed .venv/model

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "evalcluster needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --constraint constraints.txt --editable '.[local,dev]'
	touch $@

# Without the hub, the tests that need the model skip and say so.
.venv/model: | .venv/installed
	-$(BIN)/hf download --quiet $(MODEL) --include '*.json' --include '*.txt' --include model.safetensors && touch $@

# Peers call home, so give this loopback as its only network, after `make .peers/installed`.
bench: .venv/installed .peers/installed
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.decision
	$(BIN)/python -m benchmarks.scale

# Measurements on a real vLLM: make real-vllm VLLM=PATH
real-vllm: .venv/installed
	$(BIN)/python -m benchmarks.real_vllm $(VLLM)

# The tools that benchmarks/ compares with, each in an environment of its own.
peer = $(PYTHON) -m venv .peers/$(1) && .peers/$(1)/bin/pip install --quiet $(2)
.peers/installed:
	$(call peer,pytrec_eval,pytrec-eval-terrier)
	$(call peer,ranx,ranx==0.3.21)
	$(call peer,lm-deluge,lm-deluge==0.0.168 pytrec-eval-terrier)
	$(call peer,curator,bespokelabs-curator==0.1.31)
	touch $@

clean:
	rm -rf .venv .tools .peers dist
