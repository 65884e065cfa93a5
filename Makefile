# Every target installs what it needs into .venv first.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo ros-demo test check benchmarks

demo: .venv/.product
	$(BIN)/handrail demo

ros-demo: .venv/.ros
	scripts/on-loopback $(BIN)/handrail launch zoo:drone-hover --driver sim --kill-policy-after 4

test: .venv/.dev .venv/.ros
	scripts/on-loopback $(BIN)/python -m pytest $(ARGS)

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/.benchmarks
	status=0; for name in hover demo guard track ppo_speed; do $(BIN)/python benchmarks/$$name.py || status=1; done; exit $$status

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: .venv/.product
	$(INSTALL) --editable '.[dev,rotorpy]'
	touch $@

.venv/.ros: .venv/.product requirements-ros.txt
	$(INSTALL) --requirement requirements-ros.txt
	touch $@

.venv/.benchmarks: .venv/.dev
	$(INSTALL) --editable '.[sb3]' rsl-rl-lib
	touch $@
