# On a tag such as v1.2.3: pushes the image for amd64 and arm64, and makes a release with the bin attached.
name: release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]
permissions: {}
jobs:
  release:
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-node@v5
      with:
        node-version: 26
        package-manager-cache: false
    - name: Build and test the bin
      run: |
        npm ci --ignore-scripts
        npm test
    - name: Check that the tag is its version
      run: test "v$(dist/portmend.cjs --version)" = "$GITHUB_REF_NAME"
    - name: Build the image for both platforms, and push it
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        image="ghcr.io/${GITHUB_REPOSITORY,,}"
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        docker buildx create --use
        docker buildx build --platform linux/amd64,linux/arm64 --push \
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
          --tag "$image:$GITHUB_REF_NAME" --tag "$image:latest" .
    - name: Make the release
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        (cd dist && sha256sum portmend.cjs >checksums.txt)
        gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/portmend.cjs dist/checksums.txt
