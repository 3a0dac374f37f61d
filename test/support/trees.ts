// Whole kustomize trees, in each of which plain kustomize loses a port or ignores a patch.
import { readdirSync, readFileSync } from "node:fs";
import { functionConfig, PLUGINS, patchOf } from "./kustomize.ts";
import { dump, resource, workload } from "./manifests.ts";
import { exec, succeeded } from "./run.ts";

export const DNS = resource("Service", "web=80/TCP u=53/UDP t=53");
export const EDIT = resource("Service", "80,targetPort:8");
export const MENDED = "web=80/TCP,targetPort:8 u=53/UDP t=53/TCP";
export const builtin = (kind, fields) => ({ apiVersion: "builtin", kind, metadata: { name: "t" }, ...fields });
export const component = (fields) => ({ apiVersion: "kustomize.config.k8s.io/v1alpha1", kind: "Component", ...fields });
export const top = (fields, files = {}) => ({
  "dns.yaml": DNS,
  "edit.yaml": EDIT,
  "kustomization.yaml": { resources: ["dns.yaml"], ...fields },
  ...files,
});
export const EDITED = { patches: [{ path: "edit.yaml" }] };
export const contents = (root) =>
  readdirSync(root, { recursive: true, withFileTypes: true }).map((entry) =>
    entry.isFile() ? readFileSync(`${entry.parentPath}/${entry.name}`, "latin1") : entry.name,
  );
export const where = (program) => succeeded(exec("sh", ["-c", `command -v ${program}`])).trim();

const CHART = {
  "charts/dns/Chart.yaml": { apiVersion: "v2", name: "dns", version: "1.0.0" },
  "charts/dns/values.yaml": "port: 1\n",
  "charts/dns/templates/a.yaml": dump(DNS).replaceAll("53", "{{ .Values.port }}"),
};
const GENERATED = {
  configMapGenerator: [{ name: "c", files: ["dns.yaml", "key=in/f.txt"], envs: ["in/e.env"] }],
  secretGenerator: [{ name: "s", env: "in/e.env" }],
};

const DEFINITION = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "d" },
  spec: { group: "site", names: { kind: "D" } },
};
const withDefinition = (fields) => top({ ...EDITED, ...fields }, { "dns.yaml": [DEFINITION, DNS] });

export const TREES = [
  ["patches by path", top(EDITED)],
  [
    "an inline patch with a target",
    top({
      patches: [{ target: { kind: "Serv.*" }, patch: dump({ ...EDIT, kind: "Any", metadata: { name: "any" } }) }],
    }),
  ],
  [
    "a target by label alone",
    top(
      { resources: ["dns.yaml", "map.yaml"], patches: [{ target: { labelSelector: "!skip" }, path: "edit.yaml" }] },
      { "map.yaml": { ...DNS, metadata: { name: "b", labels: { skip: "x" } } } },
    ),
  ],
  [
    "patchesStrategicMerge, by path and inline",
    top({ patchesStrategicMerge: ["edit.yaml", patchOf("Service", "a", "label").patch] }),
  ],
  [
    "patchesJson6902 after a merge",
    top(
      { ...EDITED, patchesJson6902: [{ target: { version: "v1", kind: "Service", name: "a" }, path: "ops.yaml" }] },
      { "ops.yaml": "- {op: add, path: /spec/ports/-, value: {name: x, port: 9}}" },
    ),
    { want: `${MENDED} x=9/TCP` },
  ],
  [
    "a patch file with several documents, CRLF and anchors",
    top(
      { ...EDITED, configMapGenerator: [{ name: "c" }] },
      {
        "edit.yaml": "apiVersion: &v v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {a: *v}\n---\n---\n"
          .concat(dump(EDIT))
          .replaceAll("\n", "\r\n"),
      },
    ),
  ],
  [
    "a PatchTransformer file",
    top({ transformers: ["t.yaml"] }, { "t.yaml": builtin("PatchTransformer", { path: "edit.yaml" }) }),
  ],
  [
    "inline transformers, which run first",
    top(
      {
        transformers: [
          "t.yaml",
          dump({
            ...builtin("PatchTransformer", { patch: dump(resource("Service", "80,targetPort:7")) }),
            metadata: { name: "u" },
          }),
        ],
      },
      { "t.yaml": builtin("PatchStrategicMergeTransformer", { paths: ["edit.yaml"] }) },
    ),
  ],
  [
    "a folder of transformers",
    top(
      { transformers: ["t"] },
      {
        "t/kustomization.yaml": { resources: ["t.yaml"] },
        "t/t.yaml": builtin("PatchTransformer", { path: "edit.yaml" }),
      },
    ),
  ],
  ["a component", top({ components: ["c"] }, { "c/Kustomization": component({ patches: [{ patch: dump(EDIT) }] }) })],
  [
    "JSON and List resources, under bases",
    {
      "kustomization.yml": { bases: ["b"], ...EDITED },
      "edit.yaml": JSON.stringify(EDIT),
      "b/Kustomization": { resources: ["l.json"] },
      "b/l.json": JSON.stringify({ apiVersion: "v1", kind: "List", items: [DNS] }),
    },
  ],
  [
    "a patch by a name from a middle layer",
    {
      "kustomization.yaml": { resources: ["c"], patches: [{ patch: dump({ ...EDIT, metadata: { name: "b-a" } }) }] },
      "c/kustomization.yaml": { resources: ["../b"], namePrefix: "c-" },
      "b/kustomization.yaml": { resources: ["dns.yaml"], namePrefix: "b-" },
      "b/dns.yaml": DNS,
    },
    { name: "c-b-a" },
  ],
  [
    "a base used twice",
    {
      "kustomization.yaml": { resources: ["x", "y"], namespace: "n" },
      "x/kustomization.yaml": { resources: ["../b"], nameSuffix: "-x", patches: [{ patch: dump(EDIT) }] },
      "y/kustomization.yaml": { resources: ["../b"], patches: [patchOf("Service", "a", "53/UDP,$patch:delete")] },
      "b/kustomization.yaml": { resources: ["dns.yaml"] },
      "b/dns.yaml": DNS,
    },
    { name: "a-x" },
  ],
  [
    "generator inputs that look like manifests",
    top(
      { ...EDITED, ...GENERATED, generators: ["g.yaml"] },
      {
        "in/f.txt": "f",
        "in/e.env": "A=b",
        "in/g.txt": "g",
        "g.yaml": builtin("ConfigMapGenerator", { files: ["in/g.txt"] }),
      },
    ),
  ],
  [
    "a file with a definition, which is a generator's input too",
    withDefinition({ configMapGenerator: [{ name: "c", files: ["dns.yaml"] }], commonAnnotations: { a: "b" } }),
  ],
  [
    "a JSON patch into a definition",
    withDefinition({
      patchesJson6902: [
        {
          target: { version: "v1", kind: DEFINITION.kind, name: "d" },
          patch: "- {op: replace, path: /spec/names/kind, value: E}",
        },
      ],
    }),
  ],
  [
    "a replacement from a definition",
    withDefinition({
      replacements: [
        {
          source: { kind: DEFINITION.kind, fieldPath: "spec.group" },
          targets: [
            { select: { name: "a" }, fieldPaths: ["spec.ports.[name=web].targetPort"], options: { create: true } },
          ],
        },
      ],
    }),
    { want: MENDED.replace(":8", ":site") },
  ],
  [
    "files outside the root",
    {
      "site/kustomization.yaml": { resources: ["../dns.yaml"], patches: [{ path: "$ROOT/edit.yaml" }] },
      "dns.yaml": DNS,
      "edit.yaml": EDIT,
    },
    { folder: "site", flags: ["--load-restrictor", "LoadRestrictionsNone"] },
  ],
  [
    "a Helm chart",
    top(
      { resources: [], helmCharts: [{ name: "dns", releaseName: "a", valuesFile: "v.yaml" }], ...EDITED },
      { ...CHART, "v.yaml": "port: 53" },
    ),
    { flags: ["--enable-helm"] },
  ],
  [
    "a plugin that reads a file beside it",
    top(
      { ...EDITED, transformers: ["t.yaml"] },
      {
        "t.yaml": { ...functionConfig({}, "./t.sh"), kind: "Other" },
        "t.sh": "#!/bin/sh\nsed -f rule",
        rule: "s/name: web/name: site/",
      },
    ),
    { flags: PLUGINS, want: MENDED.replace("web", "site") },
  ],
  [
    "a replacement by name",
    top({
      ...EDITED,
      replacements: [
        {
          source: { kind: "Service", fieldPath: "metadata.name" },
          targets: [
            { select: { name: "a" }, fieldPaths: ["spec.ports.[name=web].targetPort"], options: { create: true } },
          ],
        },
      ],
    }),
    { want: MENDED.replace(":8", ":a") },
  ],
  [
    "a replacement by number, from a file",
    top(
      { ...EDITED, replacements: [{ path: "r.yaml" }] },
      {
        "r.yaml": {
          source: { kind: "Service" },
          targets: [
            {
              select: { kind: "Service" },
              fieldPaths: ["spec.ports.[port=53].appProtocol"],
              options: { create: true },
            },
          ],
        },
      },
    ),
    { want: "web=80/TCP,targetPort:8 u=53/UDP,appProtocol:a t=53/TCP,appProtocol:a" },
  ],
  [
    "a protocol that is left blank",
    top(EDITED, { "dns.yaml": dump(DNS).replace(/( +)port: 53\n$/, "$&$1protocol:\n") }),
  ],
  [
    "an annotation that keeps a twin out",
    top({ ...EDITED, commonAnnotations: { "portmend.dev/removed": "u" } }),
    { want: "web=80/TCP,targetPort:8 t=53/TCP" },
  ],
  [
    "yes and no in a kustomization",
    top(
      {},
      {
        "kustomization.yaml":
          "resources: [dns.yaml]\npatches: [{path: edit.yaml}]\n" +
          "generatorOptions: {disableNameSuffixHash: yes}\nlabels: [{pairs: {a: b}, includeSelectors: no}]\n",
      },
    ),
  ],
  [
    "capitals at any depth",
    top({
      Patches: [{ Target: { Kind: "Service", LabelSelector: "!x" }, PATH: "edit.yaml" }],
      Replacements: [
        {
          Source: { Kind: "Service" },
          Targets: [
            { Select: { Name: "a" }, FieldPaths: ["spec.ports.[name=web].targetPort"], Options: { Create: true } },
          ],
        },
      ],
    }),
    { want: MENDED.replace(":8", ":a") },
  ],
  [
    "patchesJson6902 before images and replicas",
    top(
      {
        ...EDITED,
        resources: ["dns.yaml", "app.yaml"],
        images: [{ name: "app", newTag: "2" }],
        patchesJson6902: [
          {
            target: { version: "v1", group: "apps", kind: "Deployment", name: "web" },
            patch: JSON.stringify([
              { op: "test", path: "/spec/template/spec/containers/0/image", value: "app" },
              { op: "remove", path: "/spec/template/spec/containers/0/ports/0" },
            ]),
          },
        ],
      },
      { "app.yaml": workload("a=1/TCP b=2/TCP") },
    ),
  ],
  [
    "a target that selects by origin",
    top({
      buildMetadata: ["originAnnotations"],
      patches: [{ target: { annotationSelector: "config.kubernetes.io/origin" }, path: "edit.yaml" }],
    }),
  ],
  [
    "a renamed resource",
    top({
      patches: [...EDITED.patches, { target: { name: "a" }, patch: "- {op: replace, path: /metadata/name, value: b}" }],
    }),
    { name: "b" },
  ],
  [
    "a schema of the tree's own",
    top(
      {
        openapi: { path: "s.json" },
        patches: [{ patch: dump(resource("Deployment", undefined, { container: { image: "b" } })) }],
      },
      {
        "dns.yaml": workload("u=53/UDP t=53", { name: "a" }),
        "s.json": '{"definitions": {"a.B": {"type": "object"}}}',
      },
    ),
    { want: "u=53/UDP t=53/TCP" },
  ],
];
