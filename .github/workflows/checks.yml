# Runs the tests, the linters, the type checker, the wheel and the sanitizer on each pull request.
name: Checks

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.14
            3.11
      # The runner's image has Chromium. If it loses it, this fails, so the page's tests cannot skip unseen.
      - run: chromium --version
      - run: .ci/run
