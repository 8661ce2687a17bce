# uv provides the Python in .python-version. Without one on the PATH, it is installed into .uv.
UV ?= $(or $(shell command -v uv),.uv/bin/uv)
BIN := .venv/bin
SYNC := UV_PROJECT_ENVIRONMENT=.venv $(UV) sync --locked --inexact

.PHONY: run test benchmark format gallery graphs lock

run: .venv/installed
	$(BIN)/descant serve $(ARGS)

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

gallery: .venv/installed-dev
	$(BIN)/descant evaluate gallery docs/gallery

graphs: .venv/installed-dev
	$(BIN)/python -m descant.models.onnx_export

lock: | $(UV)
	$(UV) lock --upgrade

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/python -m pip install --quiet uv

.venv/installed: pyproject.toml uv.lock .python-version | $(UV)
	$(SYNC)
	$(BIN)/descant prepare
	@touch $@

.venv/installed-dev: pyproject.toml uv.lock .python-version | $(UV)
	$(SYNC) --extra dev
	$(BIN)/descant prepare
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| $(BIN)/playwright install chromium
	@touch .venv/installed $@
