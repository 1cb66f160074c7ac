name: Release

# Builds the library's wheel and the command's wheel for each platform, and the source package.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86_64, os: ubuntu-latest, libc: "2_28" }
          - { name: linux-arm, os: ubuntu-24.04-arm, libc: "2_28" }
          - { name: musl-x86_64, os: ubuntu-latest, libc: musllinux_1_2, target: x86_64-unknown-linux-musl }
          - { name: musl-arm, os: ubuntu-24.04-arm, libc: musllinux_1_2, target: aarch64-unknown-linux-musl }
          - { name: macos-arm, os: macos-latest }
          - { name: macos-x86_64, os: macos-15-intel }
          - { name: windows, os: windows-latest }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Build the library
        uses: PyO3/maturin-action@v1
        with:
          args: --locked --out dist
          manylinux: ${{ matrix.libc }}
          target: ${{ matrix.target }}
          rust-toolchain: "1.95"
      - name: Build the command
        uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist --manifest-path crates/maskwright-cli/Cargo.toml
          manylinux: ${{ matrix.libc }}
          target: ${{ matrix.target }}
          rust-toolchain: "1.95"
      - name: Try the wheels
        if: ${{ !startsWith(matrix.name, 'musl') }}
        shell: bash
        run: scripts/try-wheels dist
      - name: Try the wheels on Alpine
        if: ${{ startsWith(matrix.name, 'musl') }}
        run: docker run --rm -v "$PWD:/checkout" -w /checkout python:3.11-alpine scripts/try-wheels dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.name }}
          path: dist

  source:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist-source
          path: dist
