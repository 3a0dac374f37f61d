// The manual's lines for Helm 3 and Helm 4, against a real API server.
import { cpSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startApiServer } from "../../support/apiserver.ts";
import { runExample } from "../../support/examples.ts";
import { dump, load, portsOf, resource, workload } from "../../support/manifests.ts";
import { projectFile, withTools } from "../../support/packaging.ts";
import { exec, file, ROOT, succeeded, tree, withPortmend } from "../../support/run.ts";

const HELM = { 3: "helm3", 4: "kube" };

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

test("examples/helm gives its expected output under Helm 3 too", () => {
  runExample("helm", withPortmend(withTools([HELM[3]])));
});

describe.each([3, 4])("under Helm %i", (major) => {
  const lines = projectFile("docs/helm.md")
    .split(`# Helm ${major}\n`)[1]
    .split(/\n\n|```/)[0];

  /** A namespace, and a folder with a chart of these manifests, in which to run either Helm. */
  function release(name, manifests) {
    const namespace = `${name}-${major}`;
    succeeded(cluster.kubectl(`create namespace ${namespace}`));
    const cwd = tree({
      "chart/Chart.yaml": { apiVersion: "v2", name: "c", version: "1.0.0" },
      "chart/templates/a.yaml": dump(...manifests),
    });
    cpSync(`${ROOT}/fn-config`, `${cwd}/fn-config`, { recursive: true });
    function shell(script, version = major) {
      const env = { ...cluster.env, HELM_NAMESPACE: namespace, HELM_DATA_HOME: `${cwd}/helm${version}` };
      return exec("sh", ["-ec", script], { cwd, env: withPortmend(withTools([HELM[version]], env)) });
    }
    expect(succeeded(shell("helm version --short"))).toMatch(`v${major}.`);
    const live = (kind) => load(succeeded(cluster.kubectl(`get ${kind} -n ${namespace} -o yaml`)))[0].items;
    return { shell, live };
  }

  test("a chart's TCP,UDP becomes two ports", () => {
    const { shell, live } = release("split", [resource("Service", "dns=53/TCP/UDP")]);
    succeeded(shell(lines));
    expect(live("services").map(portsOf)).toEqual(["dns=53/TCP,targetPort:53 dns-udp=53/UDP,targetPort:53"]);
  });

  test("a release that works without portmend upgrades unchanged, where a merge of aliases would fail it", () => {
    const { shell, live } = release("aliases", [
      workload("site=80,hostPort:80 stats=80,hostPort:8080 u=53/UDP t=53"),
      resource("Service", "u=53/UDP t=53"),
    ]);
    const specs = () => live("deployments,services").map(({ spec }) => spec);
    // Helm 4 goes on applying a release of Helm 3 client-side, which accepts aliases.
    succeeded(shell("helm install web ./chart", 3));
    const before = specs();
    succeeded(shell(lines));
    expect(specs()).toEqual(before);
    const upgrade = lines.trim().split("\n").at(-1);
    expect(shell(`${upgrade} --post-renderer-args --aliases=merge`).stderr).toContain("post render");
  });

  const lineWith = (words) => projectFile("docs/helm.md").match(`\n(helm .*${words}.*)\n`)[1];
  const withoutUdp = `cp ${file(resource("Service", "web=80/TCP tls=443/TCP"))} chart/templates/a.yaml`;

  test("check --live stops the upgrade that would close 443/TCP, and Helm 4's switch makes it safe", () => {
    const { shell, live } = release("gated", [resource("Service", "web=80/TCP tls=443/TCP quic=443/UDP")]);
    const gate = lineWith("--live").replace("--live", '--live -n "$HELM_NAMESPACE"');
    succeeded(shell("helm install web ./chart", 3));
    succeeded(shell(gate));
    if (major === 4) succeeded(shell(lineWith("--server-side=true")));
    expect(shell(`${withoutUdp}; ${gate}`).code).toBe(major === 4 ? 0 : 1);
    expect(live("services")[0].spec.ports.map(({ name }) => name)).toEqual([
      "web",
      "tls",
      ...(major === 4 ? [] : ["quic"]),
    ]);
  });

  test("a chart that renders nothing installs", () => {
    const { shell } = release("empty", []);
    expect(succeeded(shell(lines))).toContain("STATUS: deployed");
  });
});
