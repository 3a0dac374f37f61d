# Copy to .github/workflows/ports.yaml. OWNER and COMMIT name your copy of portmend.
name: ports
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
    - uses: actions/checkout@v5
    - uses: OWNER/portmend@COMMIT
      with:
        paths: manifests
        # Without --enable-helm, --strict fails on each chart. With it, the files may fetch and render any chart.
        args: --strict --enable-helm
