// `portmend apply` beside `kubectl apply` on generated input and a real API server. Only a wrong list may differ.
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startApiServer } from "../../support/apiserver.ts";
import { beforeKubectl, spelt } from "../../support/deployers.ts";
import { dump, holderOf, ports, resource, workload } from "../../support/manifests.ts";
import { count, exec, SEED, succeeded, tree, withPortmend } from "../../support/run.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

const KINDS = ["Service", "Deployment", "DaemonSet", "CronJob"];

/** Changes that kubectl gets right, and then those that it accepts and gets wrong. */
const SAFE = [
  ["w=80", "w=80"],
  ["w=80 a=81", "w=80,targetPort:8 b=82"],
  ["t=53/TCP u=53/UDP", "t=53/TCP u=53/UDP w=80"],
  ["w=80 a=81", "w=80"],
];
const DAMAGING = [
  ["w=80 t=53/TCP u=53/UDP", "w=80 t=53/TCP"],
  ["w=80 t=53/TCP", "w=80 t=53/TCP u=53/UDP"],
];

const FORMS = {
  file: "-f all.yaml",
  stdin: "-f - < all.yaml",
  pipe: "-f <(cat all.yaml)",
  folder: "-Rf parts",
  list: "--filename=list.json",
  kustomization: "-k .",
};

const FLAGS = [
  "",
  "-o yaml",
  "--dry-run=server",
  "--dry-run=client",
  "--force",
  "--field-manager=ci --validate=false",
  "--prune -l team=a --prune-allowlist core/v1/ConfigMap",
  "--server-side",
  "--server-side --force-conflicts --field-manager ci -o name",
  "--context test --request-timeout 30s --as admin --as-group system:masters",
];

const FAULTS = {
  none: [],
  "a refused object": [resource("Service", "70000", { name: "refused", labels: { team: "a" } })],
  "an unknown kind": [{ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "w" } }],
  "no apiVersion": [{ kind: "ConfigMap", metadata: { name: "untyped" } }],
  "an unknown field": [resource("Service", "80,target:1", { name: "misspelt", labels: { team: "a" } })],
};

const story = fc.record({
  objects: fc.array(fc.tuple(fc.constantFrom(...KINDS), fc.nat(SAFE.length - 1)), { minLength: 1, maxLength: 2 }),
  edge: fc.option(fc.tuple(fc.constantFrom(...KINDS), fc.nat(DAMAGING.length - 1)), { freq: 2 }),
  deployedBy: fc.constantFrom("apply", "apply", "apply", "create", "apply --server-side"),
  form: fc.constantFrom(...Object.keys(FORMS)),
  flags: fc.constantFrom(...FLAGS),
  fault: fc.constantFrom("none", "none", "none", ...Object.keys(FAULTS)),
  faultAt: fc.nat(3),
  // portmend then judges each object at its turn, so that the relay carries the whole apply.
  canSurvey: fc.constantFrom(true, true, false),
});

function manifestsOf({ objects, edge }, turn) {
  function object(kind, list, name) {
    const doc =
      kind === "Service"
        ? resource(kind, list, { name })
        : workload(list.replace("targetPort", "hostPort"), { kind, name });
    return { ...doc, metadata: { name, labels: { team: "a" }, annotations: { note: `<${turn}> é\u0085` } } };
  }
  const settings = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: `v${turn}`, labels: { team: "a" } } };
  const [first, ...rest] = objects.map(([kind, change], i) => object(kind, SAFE[change][turn], `o${i}`));
  return [settings, first, ...(edge ? [object(edge[0], DAMAGING[edge[1]][turn], "edge")] : []), ...rest];
}

const VOLATILE = new RegExp(
  [
    /\bs\d+-\w+/,
    /[\da-f-]{36}/,
    /\d{4}-\d\d-\d\dT[\d:]+Z/,
    /10\.96\.\d+\.\d+/,
    /[IWE]\d{4} [\d:.]+ +\d+/,
    /0x[\da-f]+/,
    /resourceVersion[\\"': ]+\d+/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

async function writeRequests() {
  const { body } = await cluster.send("GET", "/metrics");
  const counters = body.matchAll(/^apiserver_request_total\{.*dry_run="",.*scope="resource".*verb="(?!GET).* (\d+)$/gm);
  const ours = [...counters].filter(([line]) => /resource="(services|deployments|daemonsets|cronjobs)"/.test(line));
  return ours.reduce((sum, [, number]) => sum + Number(number), 0);
}

async function play(one, command, namespace) {
  succeeded(cluster.kubectl(`-n ${namespace} ${one.deployedBy} -f -`, dump(...manifestsOf(one, 0))));
  const docs = manifestsOf(one, 1).toSpliced(one.faultAt, 0, ...FAULTS[one.fault]);
  const cwd = tree({
    "all.yaml": docs,
    "list.json": JSON.stringify({ apiVersion: "v1", kind: "List", items: docs }),
    "kustomization.yaml": "resources: [all.yaml]",
    ...Object.fromEntries(docs.map((doc, i) => [`parts/${i}/part.yaml`, doc])),
  });
  const env = withPortmend({ ...cluster.env, ...(!one.canSurvey && beforeKubectl('[ "$1" != get ] || exit 1')) });
  const before = await writeRequests();
  const reply = exec("bash", ["-c", `${command} -n ${namespace} ${one.flags} ${FORMS[one.form]}`], { cwd, env });
  const writes = (await writeRequests()) - before;
  const { items } = JSON.parse(
    succeeded(cluster.kubectl(`-n ${namespace} get cm,${KINDS} -o json --show-managed-fields`)),
  );
  const inOrder = items.toSorted((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
  for (const { metadata } of items) metadata.managedFields.sort((a, b) => a.manager.localeCompare(b.manager));
  return { ...reply, stderr: reply.stderr.replaceAll(cwd, ""), writes, objects: inOrder };
}

/** Removes the port list of the object `edge`, wherever the list appears. */
function withoutEdgePorts({ stdout, stderr, objects, ...rest }, { flags }) {
  const outside = (key, value) => (key === "ports" || key === "f:spec" ? undefined : value);
  const others = objects.map((doc) => (doc.metadata.name === "edge" ? JSON.parse(JSON.stringify(doc, outside)) : doc));
  const said = stderr.replace(/^portmend: info: \w+ \S*edge: kubectl would .*\n/m, "");
  return {
    ...rest,
    stdout: flags.includes("yaml") ? stdout.match(/^ {4}name: \w+/gm) : stdout,
    stderr: said,
    objects: others,
  };
}

const comparable = (outcome) => JSON.stringify(outcome, null, 1).replace(VOLATILE, "*");

const stories = fc.sample(story, { seed: SEED, numRuns: count(24), unbiased: true }).map((one, i) => [one, i]);

test.each(stories)("%j", async (one, i) => {
  const real = await play(one, "kubectl apply", `s${i}-kubectl`);
  const ours = await play(one, "portmend apply", `s${i}-portmend`);
  if (!ours.stderr.includes("edge: kubectl would")) expect(comparable(ours)).toBe(comparable(real));
  else expect(comparable(withoutEdgePorts(ours, one))).toBe(comparable(withoutEdgePorts(real, one)));

  const edge = ours.objects.find(({ metadata }) => metadata.name === "edge");
  if (!edge) return;
  const [earlier, next] = DAMAGING[one.edge[1]].map((list) => spelt(ports(list, edge.kind)));
  const isApplied = edge.metadata.annotations.note.includes("1");
  // The deployer must not close a port that it never applied.
  const closes = one.deployedBy === "apply" || (one.deployedBy !== "create" && one.flags === "--server-side");
  const keepsTwin = !closes && earlier.length > next.length;
  expect(spelt(holderOf(edge).ports)).toBe(isApplied && !keepsTwin ? next : earlier);
});
