# Copy to .github/workflows/ports.yaml, and set the variable PORTMEND_SOURCE to the git URL of your copy of portmend.
name: ports
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-node@v4
      with:
        node-version: 22
    - name: Install portmend
      env:
        SOURCE: ${{ vars.PORTMEND_SOURCE }}
      run: npm install --global "git+$SOURCE"
    - name: Check ports
      run: portmend check --strict --format github manifests
