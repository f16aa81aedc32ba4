PYTHON ?= python3
VENV ?= .venv
# Test processes to run at once.
JOBS ?= 2

BIN := $(abspath $(VENV))/bin
TRIAL := "$(BIN)/python" -m twisted.trial --jobs $(JOBS)

SLOW := tests/programs tests/conformance
SUITE := $(filter-out $(SLOW),$(patsubst %/__init__.py,%,$(wildcard tests/*/__init__.py)))
SUITE := $(sort $(SUITE) $(basename $(wildcard tests/test_*.py)))

.PHONY: up down test lint suite pytest test-backends conformance chaos fuzz bench soak

# Options for `culture up` go in ARGS: make up ARGS="--port 6668"
up: $(VENV)/.installed
	@"$(BIN)/culture" up $(ARGS)

down: $(VENV)/.installed
	@"$(BIN)/culture" down

test: lint suite

lint: $(VENV)/.installed-dev
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

suite: $(VENV)/.installed-dev
	$(TRIAL) $(subst /,.,$(SUITE))

pytest: $(VENV)/.installed-dev
	"$(BIN)/python" -m pytest -q --numprocesses $(JOBS) $(addprefix --ignore=,$(SLOW))

test-backends: $(VENV)/.installed-dev
	$(TRIAL) tests.programs

conformance: $(VENV)/.installed-dev
	$(if $(IRCTEST),,$(error Say where irctest is: make conformance IRCTEST=<its checkout>))
	"$(BIN)/python" -m tests.conformance "$(IRCTEST)"

chaos: $(VENV)/.installed-dev
	"$(BIN)/python" -m tests.chaos $(ARGS)

fuzz: $(VENV)/.installed-dev
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable '.[fuzz]'
	"$(BIN)/python" -m tests.fuzz $(ARGS)
	"$(BIN)/python" -m tests.fuzz.limits

bench: $(VENV)/.installed-dev
	"$(BIN)/python" -m tests.bench $(ARGS)

soak: $(VENV)/.installed-dev
	"$(BIN)/python" -m tests.bench.soak $(ARGS)

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Culture needs Python 3.11 or later; name one, as in: make up PYTHON=python3.12")'
	$(PYTHON) -m venv "$(VENV)"

$(VENV)/.installed: setup.cfg | $(VENV)/bin/pip
	@echo "Installing Culture into $(VENV); this takes a minute or two."
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable '.[claude]'
	@touch "$@"

$(VENV)/.installed-dev: setup.cfg | $(VENV)/bin/pip
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable '.[claude,codex,copilot,nats,otel,dev]'
	@touch "$@" "$(VENV)/.installed"
