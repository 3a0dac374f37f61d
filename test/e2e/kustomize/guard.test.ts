// The exec configs in fn-config/, which fail a build that skips the function.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PLUGINS, patchOf } from "../../support/kustomize.ts";
import { dump, load, portsOf, resource } from "../../support/manifests.ts";
import { projectFile } from "../../support/packaging.ts";
import { exec, succeeded, tree, withPortmend } from "../../support/run.ts";

const env = withPortmend();
const run = (line, cwd) => exec("sh", ["-c", line.replace("FLAGS", PLUGINS.join(" "))], { cwd, env });
const shipped = (name) => projectFile(`fn-config/exec/${name}`);
const RESTORE = shipped("restore-ports.yaml");
const MENDED = "u=53/UDP t=53/TCP";

const layer = (folder, name, fields = {}) => ({
  [`${folder}/a.yaml`]: resource("Service", "u=53/UDP t=53", { name }),
  [`${folder}/restore.yaml`]: RESTORE,
  [`${folder}/check.yaml`]: shipped("check-ports.yaml"),
  [`${folder}/record/record.yaml`]: shipped("record-ports/record.yaml"),
  [`${folder}/record/kustomization.yaml`]: shipped("record-ports/kustomization.yaml"),
  [`${folder}/kustomization.yaml`]: {
    resources: ["a.yaml"],
    patches: [patchOf("Service", name, "label")],
    transformers: ["restore.yaml"],
    ...fields,
  },
});

test.each([
  ["restore", {}],
  ["check", { transformers: ["check.yaml"] }],
  ["record", { transformers: [], components: ["record"] }],
])("a build that skips %s fails, and names the flag", (_, fields) => {
  const root = tree(layer(".", "a", fields));
  for (const command of ["kustomize build", "kubectl kustomize", "portmend build"]) {
    const reply = run(`${command} --enable-alpha-plugins .`, root);
    expect(reply).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(/was skipped.*--enable-exec/) });
  }
});

test.each([
  [
    "all three in one layer",
    layer(".", "a", { components: ["record"], transformers: ["restore.yaml", "check.yaml"] }),
    1,
  ],
  ["inline", layer(".", "a", { transformers: [RESTORE] }), 1],
  ["with CRLF", { ...layer(".", "a"), "restore.yaml": RESTORE.replaceAll("\n", "\r\n") }, 1],
  ["with build metadata", layer(".", "a", { buildMetadata: ["originAnnotations", "transformerAnnotations"] }), 1],
  [
    "in a shared folder that renames its configs",
    {
      ...layer(".", "a", { transformers: ["shared"] }),
      "shared/restore.yaml": RESTORE,
      "shared/kustomization.yaml": { resources: ["restore.yaml"], namePrefix: "x-" },
    },
    1,
  ],
  [
    "in two bases and their overlay",
    {
      ...layer("x", "x"),
      ...layer("y", "y"),
      ...layer(".", "a", { resources: ["a.yaml", "x", "y"], namePrefix: "p-", namespace: "n" }),
    },
    3,
  ],
  [
    "in a base with no resources",
    { ...layer("x", "x", { resources: [], patches: [] }), ...layer(".", "a", { resources: ["a.yaml", "x"] }) },
    1,
  ],
])("the guard leaves nothing in the output, and check and build pass over it: %s", (_, files, services) => {
  const root = tree(files);
  const built = run("kustomize build FLAGS", root);
  expect(load(succeeded(built)).map(portsOf)).toEqual(Array(services).fill(MENDED));
  expect(built.stderr).not.toContain("unsure-list");
  expect(succeeded(run("portmend build --strict FLAGS", root))).toBe(built.stdout);
  expect(run("portmend check --strict kustomization.yaml", root)).toMatchObject({ code: 0, stderr: "" });
});

test("a config whose guard was taken out still adds nothing, and a guard with no marker fails check too", () => {
  const [config, guard] = load(RESTORE);
  const unguarded = tree({ ...layer(".", "a"), "restore.yaml": config });
  expect(load(succeeded(run("kustomize build FLAGS", unguarded))).map(portsOf)).toEqual([MENDED]);
  delete config.metadata.annotations["portmend.dev/guard"];
  const unmarked = tree({ ...layer(".", "a"), "restore.yaml": [config, guard] });
  expect([run("kustomize build FLAGS", unmarked).code, run("portmend check .", unmarked).code]).toEqual([1, 1]);
});

test("the file serves as --config, and its PortMend adds no marker to a kpt package", () => {
  const [config] = load(RESTORE);
  const mutators = [{ exec: "portmend", configPath: "ports.yaml" }];
  const root = tree({
    "restore.yaml": RESTORE,
    "app/a.yaml": resource("Service", "80"),
    "app/ports.yaml": config,
    "app/Kptfile": { apiVersion: "kpt.dev/v1", kind: "Kptfile", metadata: { name: "app" }, pipeline: { mutators } },
  });
  const explicit = dump(resource("Service", "80/TCP"));
  expect(succeeded(run("portmend --config restore.yaml app/a.yaml", root))).toBe(explicit);
  succeeded(run("kpt fn render --allow-exec app && kpt fn eval app --exec portmend --fn-config app/ports.yaml", root));
  expect([run("ls app", root).stdout, readFileSync(`${root}/app/a.yaml`, "utf8")]).toEqual([
    "Kptfile\na.yaml\nports.yaml\n",
    explicit,
  ]);
});

test("examples/kustomize uses the shipped config", () => {
  expect(projectFile("examples/kustomize/prod/restore-ports.yaml")).toBe(RESTORE);
});
