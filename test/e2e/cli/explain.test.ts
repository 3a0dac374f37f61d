// Each rule's example gives that rule, and following its remedy takes the finding away.
import { renameSync } from "node:fs";
import { expect, test } from "vitest";
import { RULES } from "../../../src/check/rules/catalogue.ts";
import { BIN, exec, succeeded, tree, withPortmend } from "../../support/run.ts";

const GIT = Object.fromEntries(
  ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"].map((name) => [`GIT_${name}`, "t@example.com"]),
);
// No example may reach a cluster. This kubectl finds the example's Service in the namespace web, and nothing elsewhere.
const bin = tree({ "kubectl.sh": '#!/bin/sh\n[ "$1" != get ] || sed -n /web/p\n' });
renameSync(`${bin}/kubectl.sh`, `${bin}/kubectl`);
const env = withPortmend({ ...process.env, ...GIT, KPT_CACHE_DIR: tree(), PATH: `${bin}:${process.env.PATH}` });

function output(command, cwd) {
  const { stdout, stderr } = exec("sh", ["-c", command], { cwd, env });
  return stdout + stderr;
}

const TCP = ["dns-tcp, port: 53}", "dns-tcp, port: 53, protocol: TCP}"];
const removed = (name) => ["{name: app}", `{name: app, annotations: {portmend.dev/removed: ${name}}}`];

// What a user would change in the example's files on reading the rule's remedy, or the command that they would run.
const REMEDIES = {
  "lost-port": TCP,
  "lost-field": ["port: 53}", "port: 53, protocol: UDP}"],
  "overwritten-port": removed("dns-tcp"),
  "repeated-entry": [/( {2}- .*\n)\1/, "$1"],
  "renumbered-port": ["port: 8080}", "port: 8080}\n  - {port: 80, $$patch: delete}"],
  "ignored-patch": ["{port: 80, target", "{port: 80, protocol: TCP, target"],
  "replaced-container": [
    "- path: patch.yaml",
    "- {target: {kind: Rollout}, patch: '- {op: replace, path: /spec/template/spec/containers/0/image, value: b}'}",
  ],
  "renumbered-twin": [/(port: 54, protocol: UDP\}\n).*\n/, "$1"],
  "unsure-list": TCP,
  "copied-damage": TCP,
  "fragile-twin": TCP,
  "apply-damage": "portmend check --apply-with server --against old.yaml new.yaml",
  "removed-port": [/- patch: .*\n?/, ""],
  "repeated-name": ["web, port: 81", "api, port: 81"],
  "repeated-key": ["dns, port: 53}", "dns, port: 53, protocol: UDP}"],
  alias: [/ +- \{name: metrics.*\n/, ""],
  "unmergeable-alias": "portmend --aliases keep app.yaml",
  "merged-alias": [/ +- \{name: metrics.*\n/, ""],
  "renamed-reference": ["port: metrics", "port: http"],
  "unknown-field": ["containerPort", "targetPort"],
  "field-type": ["'80'", "80"],
  "port-number": ["70000", "7000"],
  "port-range": ["port: 90, endPort: 80", "port: 80, endPort: 90"],
  protocol: ["HTTP", "TCP"],
  "name-syntax": ["prometheus-", ""],
  "app-protocol": ["http/1.1/tls", "http"],
  "no-ports": ["ports: []", "clusterIP: None"],
  "missing-name": ["{port: 443", "{name: tls, port: 443"],
  "node-port": ["  ports:", "  type: NodePort\n  ports:"],
  "repeated-node-port": ["81, nodePort: 30080", "81, nodePort: 30081"],
  "repeated-host-port": ["81, hostPort: 80", "81, hostPort: 81"],
  "host-network": [", hostPort: 80", ""],
  "ephemeral-ports": [", ports: [{containerPort: 6060}]", ""],
  "too-many-ports": [", {containerPort: 81}", ""],
  "probe-port": ["'80'", "80"],
  "host-ip-alone": ["hostIP", "hostPort: 80, hostIP"],
  "overlapping-port": [", ports: [{containerPort: 80}]", ""],
  "shared-name": ["web, containerPort: 81", "proxy, containerPort: 81"],
  "unresolved-name": ["name: http", "name: web"],
  "unresolved-port": ["number: 8080", "number: 80"],
  "protocol-mismatch": ["{port: 53}", "{port: 53, protocol: UDP}"],
  "undeclared-port": ["{containerPort: 8080}", "{containerPort: 8080}\n    - {containerPort: 8081}"],
  "stale-reference": ["{port: 7000}", "{port: web}"],
  "dropped-port": ["shop}}}]", "shop}}}]\n    ports: [{port: 5432}]"],
  "implicit-protocol": ["port: 80", "port: 80, protocol: TCP"],
  "shared-number": "portmend check --verbose --apply-with server app.yaml",
  "not-checked": "portmend check --exclude prod .",
  "nothing-live": "portmend check --live -n web app.yaml",
  "unproved-edit": [/sops.*\n/, ""],
  "wrong-kustomization": ["/repo/app", "/repo/prod"],
  "conflicting-overlays":
    "echo 'resources: [app.yaml]' > base/kustomization.yaml; " +
    "for top in prod stage; do sed s,/base,/$top, base/ports.yaml > $top/ports.yaml; " +
    "echo 'transformers: [ports.yaml]' >> $top/kustomization.yaml; done; portmend check .",
  "left-implicit": ["patch.yaml}]", "patch.yaml}]\ntransformers: [../ports]"],
  "repeated-field": ["port: 80, ", ""],
  "unmatched-originals": "portmend --originals after.yaml after.yaml",
  "unmatched-pod-spec": ["spec.template", "spec.pod"],
  "no-originals": ["components: [ports]", "transformers: [ports/ports.yaml]"],
  "normalized-port": ["'TCP,UDP'", "TCP"],
  "spelled-twin": TCP,
  "upstream-package":
    "echo '{apiVersion: v1, kind: ConfigMap, data: {explicitProtocols: true}}' > c.yaml; " +
    "portmend --config c.yaml Kptfile app.yaml",
};
/** The remedies of these rules only ask the user to review the result. */
const REVIEWS = ["mismerged-list", "update-conflict"];
/** The examples of these rules have a second fault, which shows once the first is gone. */
const UNCOVERS_ANOTHER = ["stale-reference", "removed-port"];

test.each(RULES)("$id", ({ id, fix, example: { files, command } }) => {
  const shown = succeeded(exec(BIN, ["explain", id]));
  for (const line of [...Object.values(files), command].join("\n").split("\n")) expect(shown).toContain(line);
  const root = tree(files);
  const said = output(command, root);
  expect(said).toContain(`[${id}]`);
  if (fix && said.includes("fix: portmend check --fix")) {
    output(/fix: (portmend check --fix.*)/.exec(said)[1], root);
    expect(output(command, root)).not.toContain(`[${id}]`);
  }
  if (REVIEWS.includes(id)) return;
  const remedy = REMEDIES[id];
  const edited = Object.entries(files).map(([name, text]) => [
    name,
    Array.isArray(remedy) ? text.replace(...remedy) : text,
  ]);
  const after = output(Array.isArray(remedy) ? command : remedy, tree(Object.fromEntries(edited)));
  expect(
    [after.includes(`[${id}]`), /^error|portmend: error/m.test(after) && !UNCOVERS_ANOTHER.includes(id)],
    after,
  ).toEqual([false, false]);
});

test("explain lists the rules, and refuses an unknown rule", () => {
  expect(
    succeeded(exec(BIN, ["explain"]))
      .trim()
      .split("\n"),
  ).toEqual(RULES.map(({ id }) => id));
  expect(exec(BIN, ["explain", "lost-prot"])).toMatchObject({ code: 2, stdout: "" });
});
