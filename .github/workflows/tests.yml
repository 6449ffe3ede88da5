# This workflow has not been run. `.ci/run` checks it with actionlint.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.9", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # Some tests take the first release from the history.
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: The demo
        run: python demo/demo.py
      - name: The installed command
        run: python -m pip install . && twinrail --help
      - name: The tests, less those of servers and agent hosts that are not installed
        if: runner.os != 'Windows'
        run: python tests/run.py -q
      - name: The core tests
        if: runner.os == 'Windows'
        run: python tests/run.py -q @tests/wine/core.txt
