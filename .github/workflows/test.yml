name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  pocl:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 30
    steps:
      - run: apt-get update && apt-get install --yes git
      - uses: actions/checkout@v4
      - run: scripts/test
