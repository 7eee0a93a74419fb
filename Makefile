PYTHON ?= python3
BIN := .venv/bin

.PHONY: test quick lint demo bench fuzz schema model

test: lint
	$(BIN)/pytest -n 3 --dist worksteal

quick: lint
	$(BIN)/pytest -n 2 -m "not julia and not slow"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

demo: .venv/installed
	! command -v nvidia-smi >/dev/null || $(BIN)/pip install --quiet --editable ".[cuda]"
	$(BIN)/lockstep demo

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ONLY)

fuzz: .venv/installed $(if $(ONLY),,model)
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tests.fuzz $(ONLY)
	$(if $(ONLY),,$(BIN)/python -m tests.differential)

model: .venv/installed
	$(BIN)/python -m tests.rollout.model

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[test]"
	touch $@

schema: .venv/installed
	$(BIN)/python -c 'import json; from lockstep.ecosystem.manifest import Manifest; \
		print(json.dumps(Manifest.model_json_schema(), indent=1))' > manifests/schema.json
