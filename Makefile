# Each target sets up what it needs. The machine must have Python 3.11 or later, and Rust.
PYTHON ?= python3
VENV := .venv
FRAMEWORKS := .venv-frameworks
CROSS := .venv-cross
INSTALL := $(VENV)/bin/uv pip install --quiet --system-certs
NATIVE := python/tfrio/_native.abi3.so
RUST := Cargo.toml Cargo.lock $(shell find rust/bindings rust/core rust/image -name '*.rs' -o -name Cargo.toml)
PROCESSORS ?= x86_64 aarch64
WHEEL_PYTHONS ?= 3.11 3.14t
BENCHES ?= yardstick/run.py "yardstick/run.py --compat" yardstick/costs.py peers.py variants.py scaling.py training.py \
	"jobs/run.py --floor --chart" "jobs/run.py --cores" "jobs/run.py --memory" kernels.py filtering.py frames.py cli.py limits.py latency.py billion.py bare.py

.PHONY: demo test test-frameworks test-install test-platforms lint docs fuzz wheels bench clean

demo: $(NATIVE)
	$(VENV)/bin/python examples/demo.py $(FILES)

test: $(NATIVE) $(VENV)/.test
	cargo test --quiet -p tfrio-core -p tfrio-image
	$(VENV)/bin/pytest --quiet --ignore tests/frameworks

test-frameworks: $(NATIVE) $(FRAMEWORKS)/.frameworks
	command -v chromium >/dev/null || (apt-get update -qq && apt-get install -qq --yes chromium)
	$(FRAMEWORKS)/bin/python -m pytest --quiet tests/frameworks

test-install: $(VENV)/.base
	$(VENV)/bin/python tests/check_install.py

test-platforms: wheels
	$(VENV)/bin/python tests/check_platforms.py $(PLATFORMS)

lint: $(NATIVE) $(VENV)/.lint
	cargo fmt --all --check
	cargo fmt --manifest-path rust/fuzz/Cargo.toml --check
	cargo clippy --quiet --workspace --all-targets -- --deny warnings
	cargo clippy --quiet --manifest-path rust/fuzz/Cargo.toml --target-dir target -- --deny warnings
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/python -m mypy.stubtest tfrio._native

docs: $(NATIVE) $(VENV)/.docs
	NO_MKDOCS_2_WARNING=1 $(VENV)/bin/mkdocs build --quiet

fuzz: $(NATIVE) $(VENV)/.fuzz
	$(VENV)/bin/python tests/fuzzing/run.py $(FUZZ)

# For each processor: one wheel for every Python with a GIL, and one for the free-threaded build.
wheels: export PATH := $(abspath $(CROSS))/bin:$(abspath $(VENV))/bin:$(PATH)
wheels: $(CROSS)/.cross $(PROCESSORS:%=build/wheels/unwinder-%.so)
	rm -rf dist
	set -e; for processor in $(PROCESSORS); do for python in $(WHEEL_PYTHONS); do \
		maturin build --quiet --release --locked --zig --compatibility manylinux_2_28 --out dist --target-dir build/wheels \
			--target $$processor-unknown-linux-gnu --interpreter python$$python \
			-- -C link-arg=$(abspath build/wheels)/unwinder-$$processor.so; done; done
	maturin sdist --out dist

bench: $(NATIVE) $(FRAMEWORKS)/.frameworks
	$(INSTALL) --python $(FRAMEWORKS)/bin/python --group bench
	cargo bench --quiet -p tfrio-core
	missed=0; for script in $(BENCHES); do $(FRAMEWORKS)/bin/python benches/$$script || missed=1; done; exit $$missed

clean:
	rm -rf $(VENV) $(FRAMEWORKS) $(CROSS) $(NATIVE) build dist target rust/fuzz/target

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet maturin uv
	touch $@

$(NATIVE): $(RUST) $(VENV)/.base
	VIRTUAL_ENV=$(abspath $(VENV)) $(VENV)/bin/maturin develop --quiet --release
	$(VENV)/bin/python -m compileall -q python/tfrio
	touch $@

$(addprefix $(VENV)/.,test lint docs fuzz wheels): $(VENV)/.%: $(VENV)/.base
	$(INSTALL) --python $(VENV)/bin/python --group $*
	touch $@

# conda-forge's torch is a tenth the size of the default wheel, so it is used where micromamba is at hand.
$(FRAMEWORKS)/.frameworks: $(VENV)/.base
	test -d $(FRAMEWORKS) || if command -v micromamba >/dev/null; \
		then micromamba create --quiet --yes --prefix $(abspath $(FRAMEWORKS)) --channel conda-forge python=3.11 pytorch-cpu; \
		else $(PYTHON) -m venv $(FRAMEWORKS); fi
	$(INSTALL) --python $(FRAMEWORKS)/bin/python --group frameworks
	$(FRAMEWORKS)/bin/python -c 'import site; print("$(abspath python)", file=open(site.getsitepackages()[0] + "/tfrio.pth", "w"))'
	touch $@

build/wheels/unwinder-%.so: rust/bindings/unwinder.c $(VENV)/.wheels
	mkdir -p $(@D)
	$(VENV)/bin/python -m ziglang cc -target $*-linux-gnu.2.28 -shared -nostdlib -Wl,-soname,libgcc_s.so.1 $< -o $@

# Rust's standard library for Arm. A recent one from conda-forge holds the compiler to its own version.
$(CROSS)/.cross:
	if command -v micromamba >/dev/null; \
		then micromamba create --quiet --yes --prefix $(abspath $(CROSS)) --channel conda-forge rust 'rust-std-aarch64-unknown-linux-gnu>=1.89'; \
		else rustup target add x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu && mkdir -p $(CROSS); fi
	touch $@
