PYTHON ?= python3
FAULT_MESSAGES ?= 80000
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --system-certs --python .venv --constraint constraints.txt

.PHONY: demo install test faults lint pins

demo: .venv/.serving
	@exec $(BIN)/crisis-triage demo $(ARGS)

install: .venv/.serving

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

faults: .venv/.developing
	FAULT_MESSAGES=$(FAULT_MESSAGES) $(BIN)/pytest tests/faults $(ARGS)

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

# Torch's CUDA libraries are left out: which are needed depends on the build that is installed.
pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --system-certs --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate pyproject.toml \
		| grep -Ev '^(nvidia-|cuda-|triton)' > constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo 'Python 3.11 or later is needed: make PYTHON=python3.11'; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.14.0

.venv/.serving: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	@$(BIN)/crisis-triage places
	@touch $@

# PyTorch's own index has a CPU build, some gigabytes smaller. Use it where it can be reached.
.venv/.developing: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --torch-backend cpu torch 2>/dev/null || echo 'No CPU build of torch; using the default'
	$(INSTALL) --editable '.[dev]'
	@$(BIN)/crisis-triage places
	@touch $@
