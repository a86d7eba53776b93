# Builds and tests every release file, and keeps them as the run's artifact. Nothing is published.
name: Release files
on:
  workflow_dispatch:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  dist:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 180
    steps:
      - run: apt-get update && apt-get install -y git curl bzip2 xz-utils libatomic1 libc6-dev
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Install GCC 16 and CMake 4.4
        run: |
          micromamba create -y -p /opt/toolchain -c conda-forge gxx=16 cmake=4.4
          echo /opt/toolchain/bin >>"$GITHUB_PATH"
      - run: git config --global --add safe.directory "$PWD" && scripts/test-releases
      - uses: actions/upload-artifact@v7
        with:
          name: morphlint
          path: |
            dist/morphlint-*
            dist/morphlint.html
            dist/SHA256SUMS
