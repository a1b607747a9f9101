PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint test-install test-android test-gpu

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[train,openvino,tensorrt,heic,dicom,video,tensorboard,dev]"
	touch $@

demo: install
	$(BIN)/skinedge demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These make environments of their own, so they need the package index.
test-install: install
	$(BIN)/pytest -m install

# These need the tools that android_demo/README.md lists.
test-android: install
	$(BIN)/pytest -m android

# Every check that needs an NVIDIA GPU. It ends with the figures for docs/results.md.
test-gpu: install
	$(BIN)/pytest --require-gpu tests/test_gpu.py tests/test_runtimes.py \
		tests/test_distributed.py -k "gpu or tensorrt or distributed"
