PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
SCANS ?= $(CCTA_TEST_SCANS)
OHIF_VERSION := 3.14.1

.PHONY: demo develop test lint benchmark weights ohif ohif-picture

demo: .venv/.installed-core
	$(BIN)/ccta-node demo --out demo-output

# Everything that `lint` and `test` can use, in one install.
develop: | $(BIN)/pip
	$(BIN)/pip install $(PIP_OPTIONS) --editable ".[lint,test,train]"
	@touch $(addprefix .venv/.installed-,core lint test train)

# With a worker on each core, the idle threads of torch and OpenBLAS would only spin in the other's way.
test: .venv/.installed-test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.installed-lint .venv/.installed-train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.installed-benchmark
	$(BIN)/python -m tests.benchmarks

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
	@$(PYTHON) -c 'import sys; assert sys.version_info >= (3, 14)' || { echo "ccta-node needs Python 3.14: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".$(if $(filter core,$*),,[$*])"
	@touch $@
