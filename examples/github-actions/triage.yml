# Labels each new issue and names its likely duplicates, with threadcause.
# Copy this file to .github/workflows/triage.yml, and triage.py to .github/threadcause/triage.py.
name: Triage

on:
  issues:
    types: [opened]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

env:
  # Fill this in with what pip installs threadcause from: a wheel's URL, or git+URL@COMMIT.
  THREADCAUSE_SOURCE: ""

permissions: {}

jobs:
  # It starts afresh each night, which takes in edits. Only this job writes to the cache, and no outsider can start it.
  archive:
    if: github.event_name != 'issues'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      issues: read
    steps:
      - uses: actions/checkout@v5
        with:
          sparse-checkout: .github/threadcause
          persist-credentials: false
      - id: program
        uses: actions/cache@v5
        with:
          path: threadcause-program
          key: threadcause-program-${{ env.THREADCAUSE_SOURCE }}
      - name: Install threadcause
        if: steps.program.outputs.cache-hit != 'true'
        run: pip install --no-deps --target threadcause-program "${THREADCAUSE_SOURCE:?set it in triage.yml}"
      - name: Fetch the latest issues
        run: python3 .github/threadcause/triage.py archive
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - uses: actions/cache/save@v5
        with:
          path: threadcause-archive
          key: threadcause-archive-${{ github.run_id }}-${{ github.run_attempt }}

  triage:
    if: github.event_name == 'issues'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    concurrency: triage-${{ github.event.issue.number }}
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v5
        with:
          sparse-checkout: .github/threadcause
          persist-credentials: false
      - id: program
        uses: actions/cache/restore@v5
        with:
          path: threadcause-program
          key: threadcause-program-${{ env.THREADCAUSE_SOURCE }}
      - name: Install threadcause
        if: steps.program.outputs.cache-hit != 'true'
        run: pip install --no-deps --target threadcause-program "${THREADCAUSE_SOURCE:?set it in triage.yml}"
      - uses: actions/cache/restore@v5
        with:
          path: threadcause-archive
          key: threadcause-archive-
          restore-keys: threadcause-archive-
      - name: Label the issue and name its duplicates
        run: python3 .github/threadcause/triage.py issue "$NUMBER"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.issue.number }}
