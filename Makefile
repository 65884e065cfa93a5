# Every target installs what it needs into .venv first.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
# pip would compile on one core, and every library's own tests too. A few files are for a newer Python and fail.
COMPILE := $(BIN)/python -m compileall -qq -j 0 -x '/tests/|/sumo/tools/' .venv/lib handrail || true
PARALLEL := --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo ros-demo test test-ros test-others test-long check mutate benchmarks

demo: .venv/.product
	$(BIN)/handrail demo

ros-demo: .venv/.ros
	scripts/on-loopback $(BIN)/handrail launch zoo:drone-hover --driver sim --kill-policy-after 4

# The ROS tests fly in real time and mostly wait, so the others run on the time that they leave over.
# ARGS picks tests, as for pytest.
test: .venv/.dev .venv/.messages
ifdef ARGS
	scripts/on-loopback $(BIN)/python -m pytest $(ARGS)
else
	$(MAKE) --no-print-directory --jobs 2 --keep-going test-ros test-others
endif

# Their output comes in one piece, at their end.
test-ros: .venv/.dev .venv/.messages
	scripts/on-loopback $(BIN)/python -m pytest -m ros >.venv/test-ros.log 2>&1; \
		status=$$?; echo; cat .venv/test-ros.log; exit $$status

test-others: .venv/.dev .venv/.messages
	nice -n 19 $(BIN)/coverage run --branch --source=handrail/safety -m pytest --quiet tests/safety
	$(BIN)/coverage report --show-missing --skip-covered --fail-under=100
	nice -n 19 scripts/on-loopback $(BIN)/python -m pytest -m "not ros and not long" --ignore tests/safety $(PARALLEL)

test-long: .venv/.dev
	$(BIN)/python -m pytest -m long $(PARALLEL)

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

mutate: .venv/.dev
	$(BIN)/python scripts/mutate.py $(ARGS)

benchmarks: .venv/.benchmarks .venv/.ros
	status=0; for name in hover demo guard faults track speed soak robot_half \
		drive race car_guard roads traffic_speed walk arms arm_guard quadruped_guard imported residual safe adapt vlm_reward vla \
		sim_to_real ecosystem install; do \
		$(BIN)/python benchmarks/$$name.py || status=1; done; exit $$status

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	$(COMPILE)
	touch $@

.venv/.dev: .venv/.product
	$(INSTALL) --editable '.[dev,gpu,rotorpy,commonroad,sumo,carla,ray,vlm]'
	$(COMPILE)
	touch $@

.venv/.ros: .venv/.product requirements-ros.txt
	$(INSTALL) --requirement requirements-ros.txt
	$(COMPILE)
	touch $@

.venv/.messages: .venv/.ros requirements-messages.txt scripts/build-messages $(shell find tests/drivers/messages)
	scripts/build-messages .venv
	touch $@

.venv/.benchmarks: .venv/.dev
	$(INSTALL) --editable '.[sb3]' 'rotorpy[batched]' rsl-rl-lib highway-env imageio
	$(COMPILE)
	touch $@
