// What `check` renders for an Application, beside what Argo CD puts into the cluster.
import { writeFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { inWorkspace } from "../../src/base/workspace.ts";
import { render } from "../../src/check/render/render.ts";
import { planRepository } from "../../src/check/repository/plan.ts";
import { openRepository } from "../../src/check/repository/repository.ts";
import { combineSettings } from "../../src/function/krm/settings.ts";
import { autoSynced, startArgoCd, withDefaults } from "../support/argocd.ts";
import { patchOf } from "../support/kustomize.ts";
import { dump, holderOf, notation, ports, resource, workload } from "../support/manifests.ts";
import { chartFiles } from "../support/repository.ts";
import { commitAll, tree } from "../support/run.ts";

const service = (name, list = "web=80/TCP") => resource("Service", list, { name });

const FILES = {
  "plain/a.yaml": [service("a", "u=53/UDP t=53"), workload("http=8080")],
  "plain/b.json": JSON.stringify(service("b")),
  "plain/notes.txt": dump(service("notes")),
  "plain/skipped.yaml": `# +argocd:skip-file-rendering\n${dump(service("skipped"))}`,
  "plain/sub/c.yml": service("c"),
  "plain/sub/deep/d.yaml": service("d"),
  "plain/sub/deep/draft.yaml": service("draft"),

  "base/kustomization.yaml": { resources: ["app.yaml"] },
  "base/app.yaml": [service("dns", "u=53/UDP t=53"), workload("http=8080/TCP")],
  "prod/kustomization.yaml": { resources: ["../base"], namePrefix: "own-" },
  "metrics/kustomization.yaml": {
    apiVersion: "kustomize.config.k8s.io/v1alpha1",
    kind: "Component",
    resources: ["service.yaml"],
    patches: [patchOf("Deployment", "web", "metrics=9090/TCP")],
  },
  "metrics/service.yaml": service("metrics", "metrics=9090/TCP"),
  "overridden/kustomization.yaml": { resources: ["../base"] },
  "overridden/.argocd-source.yaml": { kustomize: { nameSuffix: "-new" } },

  ...chartFiles("chart"),
  "chart/prod.yaml": { ports: ports("t=53/TCP u=53/UDP") },
};

const SOURCES = {
  directory: { path: "plain" },
  recurse: { path: "plain", directory: { recurse: true } },
  include: { path: "plain", directory: { recurse: true, include: "{a.yaml,sub/*.yaml}", exclude: "*draft*" } },
  kustomization: { path: "prod" },
  // kustomize drops a twin here, and `check` must see the same loss.
  patches: { path: "prod", kustomize: { patches: [patchOf("Service", "dns", "label")] } },
  components: { path: "prod", kustomize: { components: ["../metrics"], namespace: "components-2", namePrefix: "p-" } },
  "source-file": { path: "overridden" },
  chart: { path: "chart" },
  "value-files": { path: "chart", helm: { releaseName: "dns", valueFiles: ["prod.yaml"] } },
  parameters: {
    path: "chart",
    helm: {
      valueFiles: ["prod.yaml"],
      valuesObject: { ports: ports("https=443/TCP quic=443/UDP") },
      parameters: [
        { name: "ports[1].port", value: "8443" },
        { name: "ports[0].name", value: "$ARGOCD_APP_NAME" },
      ],
    },
  },
};

let argo: Awaited<ReturnType<typeof startArgoCd>>;
beforeAll(async () => {
  argo = await startArgoCd();
});
afterAll(() => argo?.stop());

const renderedByCheck = (root) =>
  inWorkspace(async (workspace) => {
    const context = await openRepository([root], {
      workspace,
      flags: ["--enable-helm"],
      settings: combineSettings({}),
    });
    const { declared } = await planRepository([root], context);
    const rendered = await Promise.all(declared.map((deployable) => render(deployable, context)));
    return rendered.flatMap(({ resources }) => resources.map(({ data }) => data));
  });

test.concurrent.each(Object.entries(SOURCES))("check renders what Argo CD deploys: %s", async (name, source) => {
  const root = tree(FILES);
  const application = autoSynced(name, root, source);
  writeFileSync(`${root}/application.yaml`, dump(application));
  commitAll(root);
  await argo.create(application);
  await argo.synced(application);

  const isTracked = ({ metadata }) => metadata.annotations?.["argocd.argoproj.io/tracking-id"]?.startsWith(`${name}:`);
  const deployed = (await argo.objectsIn()).filter(isTracked);
  const described = (object) => {
    const { namespace = name, name: objectName } = object.metadata;
    return `${object.kind} ${namespace}/${objectName} ${notation(withDefaults(holderOf(object).ports))}`;
  };
  expect(deployed).not.toEqual([]);
  expect((await renderedByCheck(root)).map(described).sort()).toEqual(deployed.map(described).sort());
});
