name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: every check, emulated
            accel: tcg
            flags: --yes
          - name: the end-to-end suite under KVM
            accel: kvm
            flags: --yes --e2e
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      AGENTBOX_ACCEL: ${{ matrix.accel }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Allow user namespaces and KVM
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo chmod 666 /dev/kvm
      - run: scripts/test.sh ${{ matrix.flags }}
