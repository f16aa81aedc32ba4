PYTHON ?= python3
VENV ?= .venv
# Where `make install` puts the `culture` command.
BINDIR ?= $(HOME)/.local/bin
# Test processes to run at once. Each waits about half of the time, so this fills two cores.
JOBS ?= 4

# The tests start hundreds of processes, and without bytecode each would compile all its imports.
unexport PYTHONDONTWRITEBYTECODE

BIN := $(abspath $(VENV))/bin
# Not every shell expands the ~ in BINDIR=~/bin.
LINK_DIR := $(if $(filter ~/%,$(firstword $(BINDIR))),$(subst ~/,$(HOME)/,$(BINDIR)),$(BINDIR))
LINK := $(LINK_DIR)/culture
TRIAL := "$(BIN)/python" -m twisted.trial --jobs $(JOBS)

SLOW := tests/programs tests/conformance
SUITE := $(filter-out $(SLOW),$(patsubst %/__init__.py,%,$(wildcard tests/*/__init__.py)))
SUITE := $(sort $(SUITE) $(basename $(wildcard tests/test_*.py)))

# The console's page is checked with tools from npm. Running it needs none of them.
PAGE := culture/console/page
PAGE_TESTS := tests/console/page
PAGE_FILES := "$(PAGE)/**/*.{js,css}" $(PAGE_TESTS)
PAGE_TOOLS := .programs/page
PAGE_BIN := $(PAGE_TOOLS)/node_modules/.bin
PAGE_PACKAGES := typescript@7.1.2 oxlint@1.99.0 prettier@3.10.3 axe-core@4.14.1
# Node 20.19 and 22.12 are the first with this feature, and the first that the tools run on.
HAS_NODE = $(shell command -v npm >/dev/null && node -p process.features.require_module 2>/dev/null)

.PHONY: up down install uninstall test lint suite pytest test-backends conformance chaos fuzz bench soak
.PHONY: check-page page-tools lint-page format-page test-page

# Options for `culture up` go in ARGS: make up ARGS="--port 6668"
up: $(VENV)/.installed
	@"$(BIN)/culture" up $(ARGS)
	@[ "$$(command -v culture)" -ef "$(BIN)/culture" ] || \
		echo 'To type only "culture", from any folder, run `make install`.'

down: $(VENV)/.installed
	@"$(BIN)/culture" down

# The command is a link into this clone, so the clone must stay where it is.
install: $(VENV)/.installed
	@if [ -e "$(LINK)" ] && ! [ "$(LINK)" -ef "$(BIN)/culture" ]; then \
		echo "$(LINK) is another program. Remove it, or run: make install BINDIR=<folder>" >&2; \
		exit 1; fi
	@mkdir -p "$(LINK_DIR)"
	@[ -e "$(LINK)" ] || ln -sf "$(BIN)/culture" "$(LINK)"
	@echo "Installed $(LINK)."
	@[ "$$(command -v culture)" -ef "$(LINK)" ] || printf '%s\n\n  %s\n' \
		"Your shell does not find it yet. Run this, and add it to your shell's profile:" \
		"export PATH=\"$$(cd "$(LINK_DIR)" && pwd):\$$PATH\""

uninstall:
	@if [ -L "$(LINK)" ] && [ "$$(readlink "$(LINK)")" = "$(BIN)/culture" ]; then \
		rm "$(LINK)" && echo "Removed $(LINK)."; \
	else echo "$(LINK) is not a link to this clone, so nothing was removed."; fi

test: lint check-page suite

lint: $(VENV)/.installed-dev
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

check-page:
	@$(if $(filter true 1,$(HAS_NODE) $(CULTURE_TEST_STRICT)),$(MAKE) lint-page test-page,\
		echo "The console's page is not checked: that needs npm and Node 20.19 or later.")

page-tools: $(PAGE_TOOLS)/.installed

lint-page: page-tools
	$(PAGE_BIN)/tsc --project $(PAGE_TESTS)/tsconfig.json
	$(PAGE_BIN)/oxlint --deny-warnings $(PAGE) $(PAGE_TESTS)
	$(PAGE_BIN)/prettier --check $(PAGE_FILES)

format-page: page-tools
	$(PAGE_BIN)/prettier --write --log-level warn $(PAGE_FILES)

test-page:
	node --import ./$(PAGE_TESTS)/setup.js --test $(PAGE_TESTS)/*.test.js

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

$(PAGE_TOOLS)/.installed: Makefile
	npm install --loglevel error --ignore-scripts --no-audit --no-fund --prefer-offline --save-exact \
		--prefix $(PAGE_TOOLS) $(PAGE_PACKAGES)
	@touch "$@"
