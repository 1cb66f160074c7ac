name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: sudo apt-get update && sudo apt-get install -y valgrind
      - run: scripts/test
        env:
          MASKWRIGHT_CHROMIUM: /usr/bin/google-chrome
      - uses: mamba-org/setup-micromamba@v2
      - run: source .venv/bin/activate && scripts/test-hosts --installed transformers
