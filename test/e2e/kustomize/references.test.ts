// References in real builds: a name or a Route that a patch leaves behind, and the namespace of a chart's Service.
import { expect, test } from "vitest";
import { functionConfig, kustomize, PLUGINS, patchOf, portmendBuild } from "../../support/kustomize.ts";
import { workload } from "../../support/manifests.ts";
import { object, service, webhook } from "../../support/references.ts";
import { application, chartFiles, findingsIn, helmRelease, source } from "../../support/repository.ts";
import { tree } from "../../support/run.ts";

const overlay = (resources, patch, fields = {}) =>
  tree({
    "base.yaml": resources,
    "f.yaml": functionConfig({}),
    "kustomization.yaml": { resources: ["base.yaml"], patches: [patch], ...fields },
  });
const staleIn = ({ code, stderr }) => [code, ...(stderr.match(/(?:warning|error)(?=:.*\[stale-reference\])/g) ?? [])];

test("build and the transformer warn of a name that they strand by a delete that kustomize ignored", () => {
  const resources = [workload("web=80/TCP dhcp=67/UDP"), service("67/UDP,targetPort:dhcp")];
  const patch = patchOf("Deployment", "web", "67,$patch:delete");
  expect(staleIn(portmendBuild(overlay(resources, patch)))).toEqual([0, "warning"]);
  const withFunction = overlay(resources, patch, { transformers: ["f.yaml"] });
  expect(staleIn(kustomize(...PLUGINS, withFunction))).toEqual([0, "warning"]);
});

test("build and check warn of a Route whose Service gets another target", () => {
  const route = object("route.openshift.io/v1", "Route", { to: { name: "web" }, port: { targetPort: 8080 } });
  const root = overlay([service("80/TCP,targetPort:8080"), route], patchOf("Service", "web", "80/TCP,targetPort:8081"));
  expect([staleIn(portmendBuild(root)), findingsIn(root)]).toEqual([[0, "warning"], ["stale-reference base.yaml"]]);
});

const DEPLOYERS = {
  "a HelmRelease": (targetNamespace) => helmRelease({ releaseName: "web", targetNamespace }),
  "an Application": (namespace) =>
    application({ source: source("chart", { helm: { releaseName: "web" } }), destination: { namespace } }),
};

test.each(Object.entries(DEPLOYERS))("a chart's Service is in the namespace that %s gives", (_, deployer) => {
  const hook = webhook();
  hook.webhooks[0].clientConfig.service.namespace = "ops";
  const files = { ...chartFiles("chart", "tls=8443/TCP"), "chart/templates/hook.yaml": hook };
  const found = (namespace) => findingsIn(tree({ ...files, "app.yaml": deployer(namespace) }), ["--enable-helm", "."]);
  expect([found("ops"), found("dev")]).toEqual([["unresolved-port chart/templates/hook.yaml"], []]);
});
