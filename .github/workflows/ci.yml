name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      # Debian 12, whose packages some rigs are made of.
      image: rust:1.95.0-bookworm
      # The rigs need more room than the runner's system disk has.
      volumes:
        - /mnt/rur:/cache
    env:
      XDG_CACHE_HOME: /cache
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
