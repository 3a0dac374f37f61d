import { compare, PORTMEND, tree } from "../measure.mjs";

const range = (count) => [...Array(count).keys()];
const stream = (documents) => documents.map((document) => `---\n${JSON.stringify(document)}\n`).join("");
const ports = (...entries) => entries.map(([name, containerPort, protocol]) => ({ name, containerPort, protocol }));
const deployment = (i, container) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: `d${i}` },
  spec: { template: { spec: { containers: [{ name: "app", ...container }] } } },
});

// Four apps in five lose a twin, which `--fix` cures by stating the protocol. The other apps also lose an alias, so
// `--fix` must verify a second round of edits.
const listOf = (i) =>
  ports(
    ["u", 53, "UDP"],
    ["t", 53],
    ...(i % 5
      ? []
      : [
          ["a", 80],
          ["b", 80],
        ]),
  );
const overlay = { resources: ["../base"], patches: [{ path: "patch.yaml" }] };
const app = {
  "base/all.yaml": stream(range(10).map((i) => deployment(i, { ports: listOf(i) }))),
  "base/kustomization.yaml": { resources: ["all.yaml"] },
  "prod/patch.yaml": stream(range(10).map((i) => deployment(i, { image: "new" }))),
  "prod/kustomization.yaml": overlay,
  "stage/patch.yaml": stream(range(10).map((i) => deployment(i, { ports: [{ containerPort: 53, hostPort: 53 }] }))),
  "stage/kustomization.yaml": overlay,
};
const root = tree(
  Object.fromEntries(range(30).flatMap((i) => Object.entries(app).map(([name, text]) => [`app${i}/${name}`, text]))),
);

/** Each run gets a fresh copy of the repository, since `--fix` edits the files. */
const onCopy = (script) => [["sh", "-c", `rm -rf "$0.copy"; cp -R "$0" "$0.copy"; ${script}`, root, ...PORTMEND]];

compare(
  "check --fix of 300 resources in 90 kustomizations, against check",
  onCopy('"$@" check --fix "$0.copy"'),
  onCopy('"$@" check "$0.copy"; [ $? = 1 ]'),
  3,
);
