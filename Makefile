PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

# The install leaves compiling to the first import, which must then keep its work.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-lowest

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet --no-compile --editable ".[dev]"
	touch "$@"

# Crops PHOTOS=dir, or else the portraits that scikit-image and matplotlib ship.
demo: install
	"$(BIN)/python" tools/demo.py

test: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 2 --dist loadfile

# Every direct dependency at its lower bound, in an environment of its own. pip cannot resolve that, and uv can.
# timm's torchvision is named too, since its newest release would ask for the newest torch.
test-lowest: install
	"$(BIN)/python" -m pip install --quiet uv
	"$(BIN)/uv" venv --quiet --clear --seed --python "$(BIN)/python" build/lowest
	"$(BIN)/uv" pip install --quiet --python build/lowest --resolution lowest-direct --editable ".[dev]" "torchvision>=0.26"
	OMP_NUM_THREADS=1 "build/lowest/$(notdir $(BIN))/python" -m pytest --numprocesses 2 --dist loadfile -W default
