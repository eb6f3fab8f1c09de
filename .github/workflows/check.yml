name: check

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  linux-wheels:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: pipx run 'cibuildwheel==3.*' --output-dir dist
        env:
          CIBW_BUILD: cp311-manylinux* cp312-manylinux* cp313-manylinux* cp314-manylinux*
          # The extension needs the FUSE header of Linux 5.1 or later.
          CIBW_MANYLINUX_X86_64_IMAGE: manylinux_2_34
          CIBW_MANYLINUX_AARCH64_IMAGE: manylinux_2_34
          CIBW_ENVIRONMENT: REQUIRE_COWFS_EXTENSION=1
          CIBW_TEST_COMMAND: python -c "import cowfs_linux.mount" && cowfs --version
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.runner }}
          path: dist

  # Off Linux there is nothing to compile, so one wheel serves macOS and Windows.
  pure-wheel:
    runs-on: macos-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build
      - uses: actions/upload-artifact@v4
        with:
          name: sdist-and-pure-wheel
          path: dist

  linux:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", way: native, arguments: "" }
          - { python: "3.14", way: native, arguments: "" }
          - { python: "3.11", way: native, arguments: --long tests/packaging }
          - { python: "3.11", way: pyfuse3, arguments: tests/posix tests/mount }
          - { python: "3.11", way: refuse, arguments: tests/posix tests/mount }
          - { python: "3.11", way: copy, arguments: tests/posix tests/mount }
          - { python: "3.11", way: git, arguments: tests/posix tests/mount }
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Let tests make user namespaces, and reach the checkout as other users
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          chmod o+rx "$HOME"
      - name: Check as root, who can mount loop images
        run: sudo env "PATH=$PATH" COWFS_TEST_WAY=${{ matrix.way }} ./check ${{ matrix.arguments }}

  # The runners have no macFUSE, whose kernel extension needs a restart, so nothing is mounted.
  macos:
    needs: pure-wheel
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v5
        with:
          name: sdist-and-pure-wheel
          path: dist
      - run: pip install "$(echo dist/*.whl)[macos]" pytest pytest-timeout
      - run: pytest tests/macos/system
      - run: cowfs demo
        working-directory: ${{ runner.temp }}

  windows:
    needs: pure-wheel
    runs-on: windows-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11" # The last for which winfspy has wheels.
      - uses: actions/download-artifact@v5
        with:
          name: sdist-and-pure-wheel
          path: dist
      - run: pip install dist/*.whl pytest pytest-timeout
      - run: pytest tests/windows
      - name: The demo in copy mode
        run: cowfs demo
        working-directory: ${{ runner.temp }}
      - name: The demo on WinFsp
        run: |
          choco install winfsp --yes --no-progress
          pip install "$(echo dist/*.whl)[windows]"
          cd "$RUNNER_TEMP"
          COWFS_PROVIDER=winfsp cowfs demo
