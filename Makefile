PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: fuzz test test-slow test-all lint environments benchmark gpu

fuzz: .venv/installed
	$(BIN)/shapefuzz run --oracle torch --oracle onnxruntime --shipped --exit-zero $(ARGS)

test: ONLY := -m "not slow"
test-slow: ONLY := -m slow
test test-slow test-all: .venv/installed
	@# Where Python may not cache bytecode, each of hundreds of processes would compile it again.
	$(BIN)/python -m compileall -q engine oracles regressions reports fuzz
	$(BIN)/pytest -n 3 --dist worksteal $(ONLY) $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed
	$(BIN)/python benchmarks/run.py $(ARGS)

# With the Python at hand, since a machine with a GPU has its own build of torch.
gpu:
	$(PYTHON) benchmarks/gpu.py $(ARGS)

environments:
	environments/build

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[onnxruntime,dask,bisect,dev]"
	touch $@
