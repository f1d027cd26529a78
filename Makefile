PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

# The install leaves compiling to the first import, which must then keep its work.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint pytest

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet --no-compile --editable ".[dev]"
	touch "$@"

# Crops PHOTOS=dir, or else the portraits that scikit-image and matplotlib ship.
demo: install
	"$(BIN)/python" tools/demo.py

# Side by side, as mypy leaves a core idle.
test: install
	$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

pytest: install
	OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 2 --dist loadfile
