import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { withRemedyTable, withRuleTables } from "../../../scripts/rule-tables.ts";
import { RULES } from "../../../src/check/rules/catalogue.ts";
import { dump, resource, workload } from "../../support/manifests.ts";
import { file, ROOT, resultsOf } from "../../support/run.ts";
import { VERDICTS } from "../../support/verdicts.ts";

const rulesOf = async (input, ...flags) => (await resultsOf(input, ...flags)).map(({ tags }) => tags.rule);
const faultsOf = async (input) =>
  (await rulesOf(input)).filter((rule) => RULES.find(({ id }) => id === rule).severity.check !== "info");

test.each(VERDICTS)("%s", async (_, manifest, rules) => {
  expect(await faultsOf(manifest)).toEqual(rules);
});

test("placeholders are never a fault", async () => {
  const list = "${N}=${P}/${PROTO},targetPort:$(T),nodePort:${NP} ${N}=${P}/${PROTO}";
  expect(await faultsOf([resource("Service", list), workload("a=$(P),hostPort:${H} b=$(P),hostPort:${H}")])).toEqual(
    [],
  );
});

test("a value that SOPS encrypted is never a fault", async () => {
  const encrypt = (key, value) =>
    typeof value === "object" || ["apiVersion", "kind"].includes(key)
      ? value
      : `ENC[AES256_GCM,data:${btoa(value)},type:str]`;
  const valid = VERDICTS.filter(([, , rules]) => rules.length === 0).map(([, manifest]) => manifest);
  const encrypted = JSON.stringify(valid, (key, value) =>
    value === undefined || value === "" ? value : encrypt(key, value),
  );
  expect(await faultsOf(JSON.parse(encrypted))).toEqual([]);
});

test("a fault in a CRD has its line", async () => {
  const [, definition] = VERDICTS.find(([name]) => name === "a CustomResourceDefinition that calls port 0");
  const [{ tags }] = await resultsOf(definition);
  expect(dump(definition).split("\n")[tags.line - 1].trim()).toBe("port: 0");
});

test.each([
  ["--apply-with server", {}, ["--apply-with", "server"], ["error alias"]],
  ["Argo CD's option", { "argocd.argoproj.io/sync-options": "Prune=false, ServerSideApply=true" }, [], ["error alias"]],
  ["neither", {}, [], ["warning alias", "info shared-number"]],
  [
    "Argo CD's exception",
    { "argocd.argoproj.io/sync-options": "ServerSideApply=false" },
    ["--apply-with", "server"],
    ["warning alias", "info shared-number"],
  ],
])("aliases under %s", async (_, annotations, flags, wanted) => {
  const results = await resultsOf(workload("a=1/TCP b=1/TCP", { annotations }), ...flags);
  expect(results.map(({ severity, tags }) => `${severity} ${tags.rule}`)).toEqual(wanted);
});

test("an entry with no protocol after its twin is fragile, where kustomize merges the list", async () => {
  expect(await faultsOf(workload("u=53/UDP t=53"))).toEqual(["fragile-twin"]);
  expect(await faultsOf(workload("u=53/UDP t=53", { kind: "Rollout" }))).toEqual([]);
});

test("a bare yes or no is a boolean, as kubectl reads it", async () => {
  const pod = (fields) =>
    `{apiVersion: v1, kind: Pod, spec: {hostNetwork: yes, containers: [{ports: [{containerPort: 1, ${fields}}]}]}}`;
  expect(await faultsOf(pod("name: no"))).toEqual(["field-type"]);
  expect(await faultsOf(pod("name: 'no', hostPort: 2"))).toEqual(["host-network"]);
});

test("Knative has one port at most, which needs no number", async () => {
  const knative = (list) => ({
    ...workload(list, { container: { readinessProbe: { httpGet: {} } } }),
    apiVersion: "serving.knative.dev/v1",
    kind: "Service",
  });
  expect(await faultsOf(knative([{ name: "h2c" }]))).toEqual([]);
  expect(await faultsOf(knative("1 2"))).toEqual(["too-many-ports"]);
});

test("valid lists that patch tools get wrong are info", async () => {
  expect(await rulesOf(resource("Service", "t=53 u=53/UDP"))).toEqual(["implicit-protocol", "shared-number"]);
});

test.each([
  ["t=53/TCP", "lost-port"],
  ["t=53/TCP t=53/TCP", "overwritten-port"],
  ["53/UDP t=53/TCP", "lost-field"],
  ["u=53/UDP t=53/TCP t=53/TCP", "repeated-entry"],
  ["u=54/UDP t=54/TCP u=53/UDP t=53/TCP", "renumbered-port"],
  ["u=54/UDP u=53/UDP t=53/TCP", "renumbered-twin"],
])("what restore would change in %s is an error", async (given, rule) => {
  const results = await resultsOf(workload(given), "--originals", file(workload("u=53/UDP t=53/TCP")));
  expect(results[0]).toMatchObject({ severity: "error", tags: { rule } });
});

test("an ignored resource is not checked", async () => {
  expect(await rulesOf(resource("Service", "0", { annotations: { "portmend.dev/ignore": "true" } }))).toEqual([]);
});

test("the docs' tables of rules match the catalogue", () => {
  const page = readFileSync(`${ROOT}/docs/rules.md`, "utf8");
  expect(page).toBe(withRuleTables(page));
});

test("the docs' table of remedies matches the source", () => {
  const page = readFileSync(`${ROOT}/docs/remedies.md`, "utf8");
  expect(page).toBe(withRemedyTable(page));
});
