// What check says of a change in the way that Argo CD applies a resource. test/argocd has the real controller.
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { run } from "../../../src/cli/run.ts";
import { dump, load, resource, workload } from "../../support/manifests.ts";
import { commitAll, tree } from "../../support/run.ts";

const SERVER_SIDE = "ServerSideApply=true";
const TWINS = "t=53/TCP u=53/UDP";
const MOVED = "t=53/TCP u=54/UDP";
const ALIASES = "a=80/TCP b=80/TCP";

/** One commit: the ports, the resource's sync option, the Application's, and whether the Application migrates first. */
function filesOf({ ports, own, whole, migrates }) {
  const annotations = own ? { "argocd.argoproj.io/sync-options": own } : {};
  const make = ports.startsWith("a=") ? workload : (list, rest) => resource("Service", list, rest);
  const migration = { "argocd.argoproj.io/client-side-apply-migration-manager": "argocd-controller" };
  const application = {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name: "app", annotations: migrates ? migration : {} },
    spec: {
      source: { repoURL: "https://example.invalid/repo.git", path: "app" },
      syncPolicy: { syncOptions: whole ? [whole] : [] },
    },
  };
  return { "app/app.yaml": dump(make(ports, { annotations })), "argo.yaml": dump(application) };
}

test.each([
  [
    "a twin is added",
    { ports: "t=53/TCP" },
    { ports: TWINS },
    /ServerSideApply=true` in the same commit.*`portmend check --fix --since HEAD/,
  ],
  ["a twin is added with the annotation", { ports: "t=53/TCP" }, { ports: TWINS, own: SERVER_SIDE }],
  ["a twin is renumbered", { ports: TWINS }, { ports: MOVED }, /First commit the annotation/],
  [
    "a twin is renumbered with the annotation",
    { ports: TWINS },
    { ports: MOVED, own: SERVER_SIDE },
    /first server-side apply would be rejected/,
  ],
  ["a twin is renumbered after the annotation", { ports: TWINS, own: SERVER_SIDE }, { ports: MOVED, own: SERVER_SIDE }],
  [
    "the Application migrated before",
    { ports: TWINS, migrates: true },
    { ports: MOVED, own: SERVER_SIDE, migrates: true },
  ],
  [
    "the Application migrates only now",
    { ports: TWINS },
    { ports: MOVED, own: SERVER_SIDE, migrates: true },
    /would be rejected/,
  ],
  [
    "the Application turns server-side over twins",
    { ports: TWINS },
    { ports: TWINS, whole: SERVER_SIDE },
    /starts no sync/,
  ],
  ["the Application turns server-side with no twins", { ports: "t=53/TCP" }, { ports: "t=53/TCP", whole: SERVER_SIDE }],
  ["an alias is closed", { ports: ALIASES }, { ports: "a=80/TCP" }, /Replace=true` in the same commit/],
  [
    "an alias is closed server-side",
    { ports: ALIASES },
    { ports: "a=80/TCP", own: SERVER_SIDE },
    /halt the whole Application/,
  ],
  [
    "the Application turns server-side over aliases that are replaced",
    { ports: ALIASES, own: "Replace=true" },
    { ports: ALIASES, own: "Replace=true", whole: SERVER_SIDE },
    /halt the whole Application/,
  ],
  ["an alias is closed with Replace=true", { ports: ALIASES }, { ports: "a=80/TCP", own: "Replace=true" }],
  [
    "a port is closed under Replace=true",
    { ports: "x=90/TCP t=53/TCP", own: "Replace=true" },
    { ports: "t=53/TCP", own: "Replace=true" },
    /starts no sync, so Argo CD would leave 90/,
  ],
  [
    "a port is renumbered under Replace=true",
    { ports: "t=53/TCP", own: "Replace=true" },
    { ports: "t=54/TCP", own: "Replace=true" },
  ],
  [
    "the resource drops its option",
    { ports: "t=53/TCP", own: SERVER_SIDE },
    { ports: "t=53/TCP" },
    /ServerSideApply=true is dropped/,
  ],
  [
    "the Application drops its option",
    { ports: "t=53/TCP", whole: "Replace=true" },
    { ports: "t=53/TCP" },
    /Replace=true is dropped/,
  ],
  ["the option moves to the resource", { ports: TWINS, whole: SERVER_SIDE }, { ports: TWINS, own: SERVER_SIDE }],
  [
    "a resource says Replace=false",
    { ports: "t=53/TCP", whole: "Replace=true" },
    { ports: TWINS, own: "Replace=false", whole: "Replace=true" },
  ],
])("%s", async (_, before, after, finding = undefined) => {
  const root = tree(filesOf(before));
  commitAll(root);
  for (const [name, text] of Object.entries(filesOf(after))) writeFileSync(`${root}/${name}`, text);
  const { stdout } = await run(["check", "--since", "HEAD", "--format", "json", root]);
  const messages = JSON.parse(stdout).flatMap(({ tags, message }) => (tags.rule === "apply-damage" ? message : []));
  expect(messages).toEqual(finding ? [expect.stringMatching(finding)] : []);
});

test("the sync option may come from the Application's commonAnnotations", async () => {
  const files = (ports) => ({ ...filesOf({ ports }), "app/kustomization.yaml": "resources: [app.yaml]\n" });
  const root = tree(files("t=53/TCP"));
  commitAll(root);
  const next = files(TWINS);
  writeFileSync(`${root}/app/app.yaml`, next["app/app.yaml"]);
  expect((await run(["check", "--since", "HEAD", root])).code).toBe(1);

  const [application] = load(next["argo.yaml"]);
  application.spec.source.kustomize = { commonAnnotations: { "argocd.argoproj.io/sync-options": SERVER_SIDE } };
  writeFileSync(`${root}/argo.yaml`, dump(application));
  expect((await run(["check", "--since", "HEAD", root])).code).toBe(0);
});
