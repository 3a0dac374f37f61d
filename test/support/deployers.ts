// kubectl and Helm behind one face, each deploying to a namespace of its own on a test server.
import { dump, holderOf, notation } from "./manifests.ts";
import { exec, succeeded, tree, withPortmend } from "./run.ts";

const FLAGS = {
  kubectl: { client: "apply", server: "apply --server-side --force-conflicts", replace: "replace --save-config" },
  helm: {
    client: "--server-side=false",
    server: "--server-side=true --force-conflicts",
    replace: "--server-side=false --force-replace",
  },
};
export const TOOLS = Object.keys(FLAGS);
export const nameOf = (doc) => doc.metadata.name;

let serial = 0;

export function deployer(cluster, tool, namespace = `n${serial++}`) {
  const kubectl = (args, input) => cluster.kubectl(`-n ${namespace} ${args}`, input);
  const helm = (flags, docs) => {
    const chart = tree({ "Chart.yaml": { apiVersion: "v2", name: "c", version: "1.0.0" }, "templates/all.yaml": docs });
    const args = `upgrade --install app ${chart} -n ${namespace} --take-ownership --qps 500 ${flags}`;
    return exec("helm", args.split(" "), { env: cluster.env });
  };
  function attempt(docs, way = "client") {
    if (tool === "helm") return helm(FLAGS.helm[way], docs);
    // kubectl parses the server's schema anew for each object. Its own types give the same merge, 8 times as fast.
    const schema = way === "client" && docs.length > 6 ? " --openapi-patch=false" : "";
    return kubectl(`${FLAGS.kubectl[way]}${schema} -f -`, dump(...docs));
  }
  return {
    namespace,
    kubectl,
    attempt,
    deploy: (docs, way) => void succeeded(attempt(docs, way)),
    /** Deploys client-side, and returns the names that the server rejected. */
    rejected(docs) {
      const { stdout, stderr } = attempt(docs);
      if (tool === "kubectl") return docs.map(nameOf).filter((name) => !stdout.includes(`/${name} `));
      // Where Helm cannot make a patch, it prints the order of the list and no name.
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
    shell: (input) => exec("sh", ["-e"], { input, env: withPortmend(cluster.env) }),
  };
}

/** Entries in one spelling and order, less the server's defaults. */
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
