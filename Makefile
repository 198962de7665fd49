PYTHON ?= python3
BIN := .venv/bin
MODEL := cross-encoder/ms-marco-MiniLM-L6-v2

.PHONY: demo test lint format install peers clean

demo: .venv/installed
	$(BIN)/evalcluster demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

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
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[local,dev]'
	touch $@

# Without the hub, the tests that need the model skip and say so.
.venv/model: | .venv/installed
	-$(BIN)/hf download --quiet $(MODEL) --include '*.json' --include '*.txt' --include model.safetensors && touch $@

# The tools that benchmarks/ compares with, each in an environment of its own.
peers:
	$(PYTHON) -m venv .peers/lm-deluge && .peers/lm-deluge/bin/pip install --quiet lm-deluge==0.0.168 pytrec-eval-terrier
	$(PYTHON) -m venv .peers/curator && .peers/curator/bin/pip install --quiet bespokelabs-curator==0.1.31
	$(PYTHON) -m venv .peers/ranx && .peers/ranx/bin/pip install --quiet ranx==0.3.21

clean:
	rm -rf .venv .tools .peers dist
