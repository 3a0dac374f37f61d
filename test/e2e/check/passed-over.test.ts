// `check` ignores no deployer silently: each deployer is either checked or counted as skipped.
import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { dump, resource } from "../../support/manifests.ts";
import { chartFiles, check, findingsIn, invalid } from "../../support/repository.ts";
import { exec, succeeded, tree } from "../../support/run.ts";

const WEB = { "web.yaml": resource("Service", "80/TCP") };

function inGit(files, remote = "https://example.com/team/repo.git") {
  const root = tree(files);
  const script = `git init -qb main && git remote add origin ${remote} && git add . &&
    git -c user.name=t -c user.email=t@example.com commit -qm first`;
  succeeded(exec("sh", ["-c", script], { cwd: root }));
  return root;
}

describe("below a Chart.yaml", () => {
  test.each(["chart", "."])("the other folders of %s are checked", (chart) => {
    const root = tree({
      ...chartFiles(chart),
      [`${chart}/examples/a.yaml`]: invalid("a"),
      [`${chart}/apps/templates/b.yaml`]: invalid("b"),
    });
    const prefix = chart === "." ? "" : "chart/";
    expect(findingsIn(root)).toEqual([
      `port-number ${prefix}apps/templates/b.yaml`,
      `port-number ${prefix}examples/a.yaml`,
    ]);
  });

  test("Helm's own folders and values are not", () => {
    const root = tree({
      ...WEB,
      ...chartFiles("chart"),
      ...chartFiles("chart/charts/inner"),
      "chart/values.yaml": { extra: [invalid()] },
      "chart/crds/a.yaml": invalid(),
      "chart/charts/inner/examples/a.yaml": invalid(),
    });
    expect(check(root).stdout).toMatch(/Checked 1 file\b.*\b1 chart\b/s);
  });

  test("a chart in one of the other folders is a chart of its own", () => {
    const root = tree({ ...chartFiles("."), ...chartFiles("addons/edge", "web=70000/TCP") });
    expect(findingsIn(root, ["--enable-helm", "."])).toEqual(["port-number addons/edge/templates/service.yaml"]);
  });
});

const RELEASES = "releases:\n- name: {{ .Environment.Name }}\n  chart: stable/edge\n";
const HELM_CHART = { apiVersion: "helm.cattle.io/v1", kind: "HelmChart", metadata: { name: "edge" }, spec: {} };

test.each([
  ["helmfile.yaml", RELEASES, "helmfile"],
  ["deploy/helmfile.yaml.gotmpl", RELEASES, "helmfile"],
  ["prod.helmfile.yml", RELEASES, "helmfile"],
  ["helmfile.d/10-edge.yaml", RELEASES, "helmfile"],
  ["manifests/edge.yaml", HELM_CHART, "HelmChart"],
])("%s is counted as skipped", (file, content, noun) => {
  const { stdout, code } = check(inGit({ ...WEB, [file]: content }), ["--verbose", "--strict", "."]);
  expect(stdout).toContain(`1 ${noun} that portmend cannot render`);
  expect(stdout).toContain(file);
  expect(code).toBe(0);
});

test("a helmfile that a change edits is counted as skipped, and not as unaffected", () => {
  const root = inGit({ ...WEB, "helmfile.yaml": RELEASES });
  writeFileSync(`${root}/helmfile.yaml`, `${RELEASES}  version: 2.0.0\n`);
  expect(check(root, ["--since", "main", "."]).stdout).toContain("Skipped 1 helmfile");
});

test("a manifest that is only named after helmfile is checked", () => {
  expect(findingsIn(tree({ "helmfile-ui.yaml": invalid() }))).toEqual(["port-number helmfile-ui.yaml"]);
});

describe("a FluxInstance", () => {
  const sync = { kind: "GitRepository", url: "https://example.com/team/repo.git", path: "clusters/prod" };
  const files = (spec) => ({
    "clusters/prod/flux.yaml": {
      apiVersion: "fluxcd.controlplane.io/v1",
      kind: "FluxInstance",
      metadata: { name: "flux", namespace: "flux-system" },
      spec: { components: ["source-controller"], ...spec },
    },
    "clusters/prod/edge.yaml": resource("Service", "tls=443/TCP"),
  });
  function afterNewTwin(root) {
    writeFileSync(`${root}/clusters/prod/edge.yaml`, dump(resource("Service", "tls=443/TCP quic=443/UDP")));
    return findingsIn(root, ["--since", "main", "."]);
  }

  test("has its path applied server-side", () => {
    expect(afterNewTwin(inGit(files({ sync })))).toEqual([]);
  });

  test("deploys nothing without a sync", () => {
    expect(afterNewTwin(inGit(files({})))).toEqual(["apply-damage clusters/prod/edge.yaml"]);
  });

  test("is skipped where it syncs another repository", () => {
    const root = inGit(files({ sync }), "https://example.com/team/other.git");
    expect(check(root).stdout).toContain("1 Flux Kustomization whose files are outside this repository");
  });

  test("is checked without the patches that the operator adds to its Kustomization, and says so", () => {
    const patches = [{ target: { kind: "Kustomization" }, patch: "- {op: add, path: /spec/patches, value: []}" }];
    expect(check(inGit(files({ sync, kustomize: { patches } }))).stdout).toContain("the FluxInstance adds");
  });
});
