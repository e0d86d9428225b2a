PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs unit gate baselines wheel lowest

demo: $(VENV)/.base
	$(BIN)/viqar-eval score examples/replies.jsonl examples/refs.jsonl -o build/replies.run
	$(BIN)/viqar-eval score examples/baseline.jsonl examples/refs.jsonl -o build/baseline.run
	$(BIN)/viqar-eval table build/baseline.run build/replies.run --baseline baseline -m B4,M,R,C --fields answer,rationale
	$(BIN)/viqar-eval vcr-classify examples/preds.jsonl examples/vcr.jsonl -m rouge-l

test: lint docs gate wheel unit

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The site's pages link to the metrics' cases, the examples and a few source files.
docs: $(VENV)/.dev
	mkdir -p build/pages
	ln -sf $(addprefix ../../,$(wildcard *.md) docs metrics examples benchmarks viqar_eval) build/pages
	$(BIN)/mkdocs build --strict

# A process for each core, so one thread in each.
unit: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

# Our own metrics, guarded by our own gate.
gate: $(VENV)/.base
	PATH="$(abspath $(BIN)):$$PATH" benchmarks/baselines/check.sh

baselines: $(VENV)/.base
	PATH="$(abspath $(BIN)):$$PATH" benchmarks/baselines/check.sh --accept

# What a stranger gets: a wheel built from the sdist, with no extra, outside the checkout.
wheel: $(VENV)/.dev
	tests/check_wheel.sh "$(abspath $(BIN))/python"

# The same, with the oldest version of each dependency that setup.cfg allows. Those need Python 3.11.
lowest: $(VENV)/.dev
	tests/check_wheel.sh "$(abspath $(BIN))/python" $$(sed -nE '/^install_requires/,/^$$/s/^ +([^ ]+)>=([0-9.]+).*/\1==\2/p' setup.cfg)

$(VENV)/.base: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(BIN)/pip install --quiet --editable '.[neural,gensim,use,cluster,spice,serve,dev]'
	touch $@
