# Builds and tests every wheel. A tag such as v0.2.0 also makes a release of them.
name: Wheels

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: make wheels
      - uses: actions/upload-artifact@v4
        with: { name: dist-linux, path: dist }

  macos:
    runs-on: macos-15
    strategy:
      matrix:
        processor: [aarch64, x86_64]
        python: ["3.11", "3.14t"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "${{ matrix.python }}" }
      - run: rustup target add "$TARGET" && python -m pip install maturin && maturin build --release --locked --out dist --target "$TARGET" --interpreter "python$PYTHON"
        env: { TARGET: "${{ matrix.processor }}-apple-darwin", PYTHON: "${{ matrix.python }}" }
      - uses: actions/upload-artifact@v4
        with: { name: "dist-macos-${{ matrix.processor }}-${{ matrix.python }}", path: dist }

  test:
    needs: [linux, macos]
    runs-on: ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
        python: ["3.11", "3.12", "3.13", "3.14", "3.14t"]
        resolution: [highest]
        include:
          - { system: ubuntu-24.04, python: "3.11", resolution: lowest-direct }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "${{ matrix.python }}" }
      - uses: actions/download-artifact@v4
        with: { pattern: dist-*, path: dist, merge-multiple: true }
      - run: python -m pip install pytest uv
      - run: uv pip install --system --resolution "$RESOLUTION" -r pyproject.toml --extra arrow --extra images --extra storage
        env: { RESOLUTION: "${{ matrix.resolution }}" }
      - run: python -m pip install dist/*-"$ABI"-"$SYSTEM"*_"$(uname -m)".whl
        env:
          ABI: ${{ endsWith(matrix.python, 't') && 'cp314t' || 'abi3' }}
          SYSTEM: ${{ runner.os == 'Linux' && 'manylinux' || 'macosx' }}
      - run: python -m pytest --quiet --ignore tests/frameworks

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { pattern: dist-*, path: dist, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --notes "See CHANGELOG.md."
        env: { GH_TOKEN: "${{ github.token }}" }
