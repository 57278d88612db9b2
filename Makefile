# Every target does its own set-up. It needs Python 3.11 or later and Rust 1.89 or later.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
RUST_SOURCES := Cargo.toml Cargo.lock $(shell find src -name '*.rs')
# Some OpenBLAS settings slow NumPy down, which would flatter every ratio.
FAIR := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

.PHONY: demo test coverage lint bench bench-rust campaign error-rates change-rates installs clean
.PHONY: docs wheels test-platforms test-versions test-lowest

demo: $(VENV)/built
	$(BIN)/heatwire demo

test: $(VENV)/built $(VENV)/tools
	cargo test --release --locked --lib
	$(BIN)/pytest

# The last row of the table is the total for the Python source.
coverage: $(VENV)/built $(VENV)/tools
	$(BIN)/pytest --cov=python/heatwire --cov-report=term

lint: $(VENV)/built $(VENV)/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m mypy.stubtest heatwire._core
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --all-targets --all-features --locked -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --no-deps --document-private-items --locked

# The site is site/index.html. Any warning fails the build, and so does a tutorial's wrong output.
docs: $(VENV)/built $(VENV)/docs-tools
	rm -rf site
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir docs/_output/doctrees docs site

# `make bench AREAS=diffusion` runs some areas only.
bench: $(VENV)/built $(VENV)/tools $(VENV)/peers
	$(FAIR) $(BIN)/python benches/run.py $(AREAS)

bench-rust:
	cargo bench --locked --features bench --bench core

# A seed takes about ten seconds. `make campaign SEEDS=20` runs a short slice.
FIRST_SEED ?= 0
SEEDS ?= 180
campaign: $(VENV)/built $(VENV)/tools
	OPENBLAS_NUM_THREADS=1 $(BIN)/python tests/accuracy_sweep.py $(FIRST_SEED) $(SEEDS)

error-rates: $(VENV)/built
	OPENBLAS_NUM_THREADS=1 $(BIN)/python tests/error_rates.py

change-rates: $(VENV)/built
	OPENBLAS_NUM_THREADS=1 $(BIN)/python tests/change_rates.py

installs:
	PYTHON=$(PYTHON) bash tests/installs.sh

# These four run on Linux. They install what they need, or name it.
wheels: $(VENV)/platforms
	bash tools/platforms/build_wheels.sh

test-platforms: $(VENV)/platforms
	bash tools/platforms/test_aarch64.sh
	bash tools/platforms/test_windows.sh

test-versions: test-lowest
	bash tools/platforms/test_versions.sh newest

test-lowest: $(VENV)/platforms
	bash tools/platforms/test_versions.sh lowest

clean:
	rm -rf $(VENV) target dist site docs/api docs/_output heatwire-demo python/heatwire/_core*.so

$(VENV)/ready:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "pip>=25.1"
	touch $@

$(VENV)/built: $(VENV)/ready pyproject.toml $(RUST_SOURCES)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/tools: $(VENV)/ready pyproject.toml
	$(BIN)/pip install --quiet --group dev
	touch $@

$(VENV)/platforms: $(VENV)/ready pyproject.toml
	$(BIN)/pip install --quiet --group platforms
	touch $@

$(VENV)/docs-tools: $(VENV)/ready pyproject.toml
	$(BIN)/pip install --quiet --group docs
	touch $@

# netrd pins an old Sphinx, whose own pins would break MNE and nilearn.
$(VENV)/peers: $(VENV)/ready pyproject.toml
	$(BIN)/pip install --quiet --group peers
	$(BIN)/pip install --quiet --no-deps netrd
	touch $@
