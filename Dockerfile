# The bundle is plain JavaScript, so it is built once, on the builder's own platform.
FROM --platform=$BUILDPLATFORM node:26-alpine AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/build.mjs scripts/
COPY src src
RUN node scripts/build.mjs

FROM --platform=linux/amd64 registry.k8s.io/kustomize/kustomize:v5.8.1 AS makers

# The function runs kustomize to follow the patches of a mounted tree.
# Its makers' image is for amd64 only, so for arm64 their release archive takes its place.
FROM --platform=$BUILDPLATFORM node:26-alpine AS kustomize
ARG TARGETARCH
ARG KUSTOMIZE_RELEASES=https://github.com/kubernetes-sigs/kustomize/releases/download
ARG KUSTOMIZE_ARM64_SHA256=0953ea3e476f66d6ddfcd911d750f5167b9365aa9491b2326398e289fef2c142
WORKDIR /app
COPY --from=makers /app/kustomize ./
RUN case "$TARGETARCH" in \
    amd64) ;; \
    arm64) wget -q -O archive "$KUSTOMIZE_RELEASES/kustomize/v5.8.1/kustomize_v5.8.1_linux_arm64.tar.gz" \
      && echo "$KUSTOMIZE_ARM64_SHA256  archive" | sha256sum -c \
      && rm kustomize && tar -xzof archive kustomize ;; \
    *) echo "this image is for amd64 and arm64, not for $TARGETARCH" >&2 && exit 1 ;; \
  esac

# Nothing runs in this stage, so it builds for either platform without an emulator.
FROM node:26-alpine
COPY --from=kustomize /app/kustomize /usr/local/bin/kustomize
COPY --from=build /src/dist/portmend.cjs /usr/local/bin/portmend
# kustomize and kpt run a function as the account of this name.
USER nobody
ENTRYPOINT ["node", "/usr/local/bin/portmend"]
