PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint wheel bench gpu-check docs

demo: $(INSTALLED)
	$(BIN)/plant3d simulate corn --field --plants 12 --out demo/plot --overwrite
	$(BIN)/plant3d corn demo/plot/scans --layout demo/plot/layout.geojson --out demo/results --overwrite

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy plant3d
	$(BIN)/lint-imports

wheel: $(INSTALLED)
	.ci/wheel

# The pages link to the cards and tables where they lie in the checkout, so the site keeps that layout.
# The reference lists what each package's stub exports.
docs: $(INSTALLED)
	rm -rf build/manual && mkdir -p build/manual
	tar -cf - README.md CHANGELOG.md docs experiments plant3d/weights/*.md | tar -xf - -C build/manual
	for package in plant3d $(addprefix plant3d/,pipelines tasks datamodules metrics ops); do \
	    name=$$(echo $$package | tr / .); printf '\n## %s\n\n' $$name; \
	    sed -E "s/.* as (.*)/::: $$name.\1/; G" $$package/__init__.pyi; \
	done >>build/manual/docs/api.md
	$(BIN)/zensical build --strict --clean

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

gpu-check: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu_check

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@
