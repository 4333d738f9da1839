name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  PINS: RadiomicsOutcome/Resources/constraints.txt
  SLICER_VERSION: 5.12.3

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the package and the reference implementations
        run: |
          python -m pip install --constraint "$PINS" --editable ".[dev]"
          python -m pip install --no-deps --constraint "$PINS" lifelines==0.30.3 rt-utils
      - name: Lint
        if: runner.os == 'Linux'
        run: ruff check . && ruff format --check . && mypy && lint-imports
      - run: pytest --numprocesses auto --dist loadfile

  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install --constraint "$PINS" --editable ".[pyradiomics]" pytest
      - name: Download the official Slicer package
        env:
          SLICER_OS: ${{ fromJSON('{"Linux":"linux","Windows":"win","macOS":"macosx"}')[runner.os] }}
        run: >-
          curl --fail --location --retry 3 --output "$RUNNER_TEMP/package"
          "https://download.slicer.org/download?os=$SLICER_OS&stability=release&version=$SLICER_VERSION"
      - name: Install Slicer on Linux
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y xvfb xauth xdotool qt5dxcb-plugin libglu1-mesa libgl1-mesa-dri \
            libpulse-mainloop-glib0 libnss3 libasound2t64 libsm6
          mkdir "$RUNNER_TEMP/Slicer"
          tar -xzf "$RUNNER_TEMP/package" -C "$RUNNER_TEMP/Slicer" --strip-components 1
          echo "SLICER_EXECUTABLE=$RUNNER_TEMP/Slicer/Slicer" >> "$GITHUB_ENV"
      - name: Install Slicer on Windows
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          Rename-Item "$env:RUNNER_TEMP\package" package.exe
          Start-Process "$env:RUNNER_TEMP\package.exe" "/S /D=$env:RUNNER_TEMP\Slicer" -Wait
          "SLICER_EXECUTABLE=$env:RUNNER_TEMP\Slicer\Slicer.exe" >> $env:GITHUB_ENV
      - name: Install software OpenGL on Windows
        if: runner.os == 'Windows'
        uses: ssciwr/setup-mesa-dist-win@v3
      - name: Install Slicer on macOS
        if: runner.os == 'macOS'
        run: |
          mv "$RUNNER_TEMP/package" "$RUNNER_TEMP/package.dmg"
          hdiutil attach "$RUNNER_TEMP/package.dmg" -mountpoint "$RUNNER_TEMP/image" <<< Y
          cp -R "$RUNNER_TEMP/image/Slicer.app" "$RUNNER_TEMP"
          echo "SLICER_EXECUTABLE=$RUNNER_TEMP/Slicer.app/Contents/MacOS/Slicer" >> "$GITHUB_ENV"
      - run: pytest Testing/desktop
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: screenshots-${{ matrix.os }}
          path: build/screenshots
