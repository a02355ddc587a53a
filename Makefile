PYTHON ?= python3
BIN := .venv/bin
SCANS ?= $(CCTA_TEST_SCANS)
OHIF_VERSION := 3.13.2

.PHONY: demo test lint weights ohif ohif-picture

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

ohif: build/ohif/.version-$(OHIF_VERSION)

ohif-picture: .venv/.installed-test ohif
	$(BIN)/python -c 'from tests.interop.ohif_picture import remake; remake()'

build/ohif/.version-%:
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && npm pack --silent @ohif/app@$* && tar -xzf ohif-app-$*.tgz --strip-components=2 package/dist
	@rm $(@D)/ohif-app-$*.tgz && touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ccta-node needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".$(if $(filter core,$*),,[$*])"
	@touch $@
