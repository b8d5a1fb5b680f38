name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - name: Install software OpenGL
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - run: python scripts/run.py test
      - run: python scripts/run.py test tests/ui
        env:
          QT_API: pyside6
