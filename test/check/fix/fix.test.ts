// `check --fix` from the findings to the files, with a stand-in for kustomize.
import { afterAll, expect, test, vi } from "vitest";
import { run } from "../../../src/cli/run.ts";
import { load, portsOf, resource, workload } from "../../support/manifests.ts";
import { listOf } from "../../support/overlays.ts";
import { exec, succeeded, tree } from "../../support/run.ts";
import { FIXES, filesOf, overlays, pathWithStandIn } from "../../support/small-trees.ts";

vi.stubEnv("PATH", pathWithStandIn());
const start = process.cwd();
afterAll(() => process.chdir(start));

/** Runs `check` in a new tree, and gives its reply and the files that it changed. */
async function checked(files, ...flags) {
  process.chdir(tree(files));
  const before = filesOf(".");
  const reply = await run(["check", ...flags, "."]);
  const changed = Object.entries(filesOf(".")).flatMap(([name, text]) => (text === before[name] ? [] : [name]));
  return { ...reply, changed: changed.sort() };
}

const builtPorts = (folder) => listOf(load(succeeded(exec("kustomize", ["build", folder])))[0]);
const LOST_TWIN = overlays("Service", "u=53/UDP t=53", { prod: ["label"] });

test.each(FIXES)("%s", async (_, files, changed, ports) => {
  expect((await checked(files, "--fix")).changed).toEqual(changed);
  expect(Object.fromEntries(Object.keys(ports).map((folder) => [folder, builtPorts(folder)]))).toEqual(ports);
});

test("a second run changes nothing", async () => {
  await checked(LOST_TWIN, "--fix");
  expect(await checked(filesOf("."), "--fix")).toMatchObject({ code: 0, changed: [] });
});

test("--diff writes nothing, and its patch makes the edits of --fix", async () => {
  await checked(LOST_TWIN, "--fix");
  const fixed = filesOf(".");
  const { stdout, changed } = await checked(LOST_TWIN, "--diff");
  expect(changed).toEqual([]);
  succeeded(exec("git", ["apply"], { input: stdout }));
  expect(filesOf(".")).toEqual(fixed);
});

test("it warns that client-side apply cannot roll the twin out, and not under server-side apply", async () => {
  const rules = async (...flags) =>
    JSON.parse((await checked(LOST_TWIN, "--fix", "--format", "json", ...flags)).stdout).map(({ tags }) => tags.rule);
  expect(await rules()).toContain("apply-damage");
  expect(await rules("--apply-with", "server")).not.toContain("apply-damage");
});

test("a lost alias is not given back where server-side apply would reject it", async () => {
  const files = overlays("Deployment", "a=80 b=80", { prod: ["label"] });
  expect(await checked(files, "--fix", "--apply-with", "server")).toMatchObject({ code: 1, changed: [] });
});

test("an encrypted file is not written, since that would break its checksum", async () => {
  const encrypted = { ...resource("Service", "a=1/udp"), sops: { mac: "ENC[AES256_GCM,data:AA==]" } };
  expect(
    (await checked({ "a.yaml": encrypted, "b.yaml": resource("Service", "a=1/udp", { name: "b" }) }, "--fix")).changed,
  ).toEqual(["b.yaml"]);
});

test("plain manifests get what the API server needs, and a reference follows a split", async () => {
  const entry = { name: "u", port: "53", protocol: "udp", targetPort: "dns" };
  const docs = [
    workload([{ name: "dns", containerPort: 53, protocol: "TCP,UDP" }]),
    resource("Service", [entry], { spec: { selector: { app: "web" } } }),
  ];
  expect((await checked({ "a.yaml": docs }, "--fix")).code).toBe(0);
  expect(load(filesOf(".")["a.yaml"]).map(portsOf)).toEqual([
    "dns=53/TCP dns-udp=53/UDP",
    "u=53/UDP,targetPort:dns-udp",
  ]);
});
