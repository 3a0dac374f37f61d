FROM node:22-alpine AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY scripts/build.mjs scripts/
COPY src src
RUN node scripts/build.mjs

FROM node:22-alpine
COPY --from=build /src/dist/portmend.cjs /usr/local/bin/portmend
# kustomize and kpt run a function as the account of this name.
USER nobody
ENTRYPOINT ["node", "/usr/local/bin/portmend"]
