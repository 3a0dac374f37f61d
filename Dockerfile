FROM node:22-alpine AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY scripts/build.mjs scripts/
COPY src src
RUN node scripts/build.mjs

FROM node:22-alpine
# The function runs kustomize to follow the patches of a mounted tree.
COPY --from=registry.k8s.io/kustomize/kustomize:v5.8.1 /app/kustomize /usr/local/bin/kustomize
COPY --from=build /src/dist/portmend.cjs /usr/local/bin/portmend
# kustomize and kpt run a function as the account of this name.
USER nobody
ENTRYPOINT ["node", "/usr/local/bin/portmend"]
