PYTHON ?= python3
BIN := .venv/bin
SCANS ?= $(CCTA_TEST_SCANS)

.PHONY: demo test lint weights

demo: .venv/.installed-core
	$(BIN)/ccta-node demo --out demo-output

test: .venv/.installed-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.installed-lint .venv/.installed-train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

weights: .venv/.installed-train
	$(BIN)/ccta-node train --out ai_core/models/bundled \
		--hybrid $(SCANS)/contrast-calcified-1mm --hybrid $(SCANS)/contrast-ge-2.5mm

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ccta-node needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".$(if $(filter core,$*),,[$*])"
	@touch $@
