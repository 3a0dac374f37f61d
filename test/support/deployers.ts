// One interface to kubectl and Helm. Each deployer gets its own namespace on a test API server.
import { renameSync } from "node:fs";
import { dump, holderOf, notation } from "./manifests.ts";
import { withTools } from "./packaging.ts";
import { BIN, exec, file, resultsOf, succeeded, tree, withPortmend } from "./run.ts";

const FLAGS = {
  kubectl: { client: "apply", server: "apply --server-side --force-conflicts", replace: "replace --save-config" },
  helm: {
    client: "--server-side=false",
    server: "--server-side=true --force-conflicts",
    replace: "--server-side=false --force-replace",
  },
};
// Helm 3 has no server-side apply.
FLAGS.helm3 = { client: "", replace: "--force" };
// Argo CD syncs with kubectl's code, under a field manager of its own.
FLAGS.argo = Object.fromEntries(
  Object.entries(FLAGS.kubectl).map(([way, args]) => [way, `${args} --field-manager=argocd-controller`]),
);
export const TOOLS = ["kubectl", "helm"];
export const nameOf = (doc) => doc.metadata.name;

let serial = 0;

export function deployer(cluster, tool, namespace = `n${serial++}`) {
  const isHelm = tool.startsWith("helm");
  const kubectl = (args, input) => cluster.kubectl(`-n ${namespace} ${args}`, input);
  const helm = (flags, docs) => {
    const chart = tree({ "Chart.yaml": { apiVersion: "v2", name: "c", version: "1.0.0" }, "templates/all.yaml": docs });
    const args = `upgrade --install app ${chart} -n ${namespace} --take-ownership --qps 500 ${flags}`;
    const env = tool === "helm3" ? withTools(["helm3"], cluster.env) : cluster.env;
    return exec("helm", args.trim().split(" "), { env });
  };
  function attempt(docs, way = "client") {
    if (isHelm) return helm(FLAGS[tool][way], docs);
    // kubectl parses the server's schema again for each object. Its built-in types merge the same way, 8 times as fast.
    const schema = way === "client" && docs.length > 6 ? " --openapi-patch=false" : "";
    return kubectl(`${FLAGS[tool][way]}${schema} -f -`, dump(...docs));
  }
  return {
    tool,
    namespace,
    kubectl,
    attempt,
    deploy: (docs, way) => void succeeded(attempt(docs, way)),
    /** Deploys client-side, and returns the names that the server rejected. */
    rejected(docs) {
      const { stdout, stderr } = attempt(docs);
      if (!isHelm) return docs.map(nameOf).filter((name) => !stdout.includes(`/${name} `));
      // When Helm cannot make a patch, its error shows the list's order but not the object's name.
      const numbersIn = (text) => String(text.match(/\d+/g));
      const orders = Array.from(stderr.matchAll(/setElementOrder list:\s*(.*)/g), ([, list]) => numbersIn(list));
      const orderOf = (doc) => String(holderOf(doc).ports.map(({ port, containerPort }) => port ?? containerPort));
      return docs.filter((doc) => stderr.includes(`"${nameOf(doc)}"`) || orders.includes(orderOf(doc))).map(nameOf);
    },
    /** The live objects, in the order of `docs`. */
    live(docs, flags = "") {
      const kinds = [...new Set(docs.map(({ kind }) => kind))];
      const { items } = JSON.parse(succeeded(kubectl(`get ${kinds} -o json ${flags}`.trim())));
      return docs.map((doc) => items.find((item) => item.kind === doc.kind && nameOf(item) === nameOf(doc)));
    },
    patch: (doc, ...operations) =>
      void succeeded(kubectl(`patch ${doc.kind} ${nameOf(doc)} --type=json -p ${JSON.stringify(operations)}`)),
    /** Runs the built bin on these manifests, in this namespace. */
    portmend: (args, docs, env) =>
      exec(BIN, [...args.split(" "), "-n", namespace], { input: dump(...docs), env: { ...cluster.env, ...env } }),
    /** Sends a JSON patch as another field manager, without kubectl. Returns whether the server accepted the patch. */
    async edit(doc, operations, manager = "hand") {
      const api = doc.kind === "Service" ? "api/v1" : `apis/${doc.apiVersion}`;
      const path = `/${api}/namespaces/${namespace}/${doc.kind.toLowerCase()}s/${nameOf(doc)}?fieldManager=${manager}`;
      return (await cluster.send("PATCH", path, operations, "application/json-patch+json")).ok;
    },
    shell: (input) => exec("sh", ["-e"], { input, env: withPortmend(cluster.env) }),
  };
}

/** The entries in a fixed spelling and order, without the server's defaults. */
export function spelt(entries) {
  const plain = entries.map(({ nodePort: _, protocol, ...rest }) => {
    const set = Object.entries(rest).filter(
      ([field, value]) => value && !(field === "targetPort" && value === rest.port),
    );
    return notation([{ ...Object.fromEntries(set), protocol: protocol ?? "TCP" }]);
  });
  return plain.sort().join(" ");
}

export const speltPorts = (doc) => spelt(holderOf(doc).ports ?? []);

/** An environment whose kubectl runs these shell lines first. In those lines, $REAL is the real kubectl. */
export function beforeKubectl(lines) {
  const real = succeeded(exec("sh", ["-c", "command -v kubectl"])).trim();
  const bin = tree({ "kubectl.sh": `#!/bin/sh\nREAL='${real}'\n${lines}\nexec "$REAL" "$@"\n` });
  renameSync(`${bin}/kubectl.sh`, `${bin}/kubectl`);
  return { PATH: `${bin}:${process.env.PATH}` };
}

/** The message of each object's finding, by name. */
export async function foreseen(docs, ...deployed) {
  const results = await resultsOf(docs, ...deployed.flatMap((one) => ["--against", file(one)]));
  const damage = results.filter(({ tags }) => tags.rule === "apply-damage");
  return new Map(damage.map(({ resourceRef, message }) => [resourceRef.name, message]));
}
