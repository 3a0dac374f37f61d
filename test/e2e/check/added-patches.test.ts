// The patches that `--fix` adds, and the edits that it makes beside an edit that fails.
import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseDocument } from "yaml";
import { byName, kustomize, patchOf } from "../../support/kustomize.ts";
import { dump, resource, workload } from "../../support/manifests.ts";
import { listOf } from "../../support/overlays.ts";
import { check, findingsIn } from "../../support/repository.ts";
import { tree } from "../../support/run.ts";

const VENDORED = ["--exclude", "vendor", "."];
const fix = (root, ...args) => check(root, ["--fix", ...args, ...VENDORED]);
const built = (root, name = "a") => listOf(byName(kustomize(`${root}/prod`))[name]);
const overlayOf = (root) => readFileSync(`${root}/prod/kustomization.yaml`, "utf8");
const vendor = (root, ...docs) => writeFileSync(`${root}/vendor/a.yaml`, dump(...docs));
const vendored = (docs, patches) =>
  tree({
    "vendor/a.yaml": docs,
    "vendor/kustomization.yaml": { resources: ["a.yaml"] },
    "prod/kustomization.yaml": { resources: ["../vendor"], patches },
    "other.yaml": resource("Service", "1/TCP", { name: "other" }),
  });
const service = (list, name = "a") => resource("Service", list, { name });
const pods = (list) => workload(list, { name: "a" });

test("an overlay that builds right gets no patch, though its base has a fragile twin", () => {
  const root = vendored([service("u=53/UDP t=53")], []);
  const before = overlayOf(root);
  expect(fix(root).stdout).toContain("[fragile-twin]");
  expect(overlayOf(root)).toBe(before);
});

test("an added patch hides no later loss, and gets no finding for its positions", () => {
  const root = vendored([pods("a=80/TCP b=80/TCP")], [patchOf("Deployment", "a", "label")]);
  fix(root);
  vendor(root, pods("a=80/TCP b=80/TCP u=53/UDP t=53"));
  expect(findingsIn(root, VENDORED)).toEqual(["alias vendor/a.yaml", "lost-port vendor/a.yaml"]);
  fix(root);
  expect(findingsIn(root, VENDORED)).toEqual(["alias vendor/a.yaml"]);
  expect(built(root)).toBe("a=80/TCP b=80/TCP t=53/TCP u=53/UDP");
});

test("where a lost alias must stay lost, the patch for its neighbour gets no finding", () => {
  const root = vendored([pods("a=80/TCP b=80/TCP u=53/UDP t=53")], [patchOf("Deployment", "a", "label")]);
  fix(root, "--apply-with", "server");
  expect(built(root)).toBe("b=80/TCP t=53/TCP u=53/UDP");
  expect(findingsIn(root, ["--apply-with", "server", ...VENDORED])).toEqual(["lost-port vendor/a.yaml"]);
});

test.each([
  ["gains a port", "s=9153 u=53/UDP t=53", "s=9153/TCP t=53/TCP u=53/UDP"],
  ["closes the port", "t=53", "t=53/TCP"],
])("when the base %s, the remedy names the patches to delete, and works", (_, list, wanted) => {
  const sound = service("u=53/UDP t=53", "b");
  const labels = ["a", "b"].map((name) => patchOf("Service", name, "label"));
  const root = vendored([service("u=53/UDP t=53"), sound], labels);
  fix(root);
  vendor(root, service(list), sound);
  expect(kustomize(`${root}/prod`).code).toBe(1);

  const remedy =
    /Delete the patches at lines (\d+) and (\d+) of prod\/kustomization.yaml, and run `portmend check --fix`/;
  const said = check(root, VENDORED).stdout;
  expect(said).toMatch(remedy);
  const text = overlayOf(root);
  const offsets = remedy
    .exec(said)
    .slice(1)
    .map((line) => text.split("\n").slice(0, Number(line)).join("\n").length - 1);
  const document = parseDocument(text);
  const patches = document.get("patches");
  patches.items = patches.items.filter(({ range: [start, end] }) => !offsets.some((at) => start <= at && at < end));
  writeFileSync(`${root}/prod/kustomization.yaml`, String(document));
  expect(built(root, "b")).toBe("t=53/TCP u=53/UDP");

  fix(root);
  expect([built(root), findingsIn(root, VENDORED)]).toEqual([wanted, []]);
});

test("a tree that the user's own patch stops is not blamed on an added patch", () => {
  const root = vendored([service("u=53/UDP t=53")], [patchOf("Service", "a", "label")]);
  fix(root);
  vendor(root, service("u=53/UDP t=53", "renamed"));
  const said = check(root, VENDORED).stdout;
  expect([said.includes("[not-checked]"), said.includes("Delete")]).toEqual([true, false]);
});

test.each([
  ["a patch entry", "w=80/TCP l=67/UDP", "80,hostPort:80 67,$patch:delete", "l=67/UDP w=80/TCP,hostPort:80"],
  ["an alias", "a=80/TCP b=80/TCP l=67/UDP", "67,$patch:delete", "a=80/TCP b=80/TCP l=67/UDP"],
])("beside a delete that would strand a targetPort, it cures %s and blames the delete", (_, list, patch, wanted) => {
  const entry = { port: 67, protocol: "UDP", targetPort: "l" };
  const dhcp = resource("Service", [entry], { name: "dhcp", spec: { selector: { app: "a" } } });
  const root = vendored([pods(list), dhcp], [patchOf("Deployment", "a", patch)]);
  const blames = fix(root).stdout.match(/\[unproved-edit\].*/g);
  expect(built(root)).toBe(wanted);
  expect(blames).toEqual([expect.stringMatching(/stated the protocol of 67\/UDP, but Service.dhcp/)]);
});
