import { parse, stringify } from "yaml";
import { asStream, workloads } from "../input.mjs";
import { compare, PORTMEND, tree } from "../measure.mjs";

/** A manifest as a live object, with the last-applied annotation and the ids that `kubectl get` prints. */
function asLive(text, i) {
  const manifest = parse(text);
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": `${JSON.stringify(manifest)}\n` };
  return { ...manifest, metadata: { annotations, ...manifest.metadata, resourceVersion: "1", uid: `uid-${i}` } };
}

const documents = workloads(3500);
const manifests = asStream(documents);
const live = { apiVersion: "v1", items: documents.map(asLive), kind: "List" };
const root = tree({ manifests, "live objects": stringify(live, { indentSeq: false, lineWidth: 0 }) });

for (const deployed of ["manifests", "live objects"]) {
  const check = [...PORTMEND, "check"];
  const ours = [[...check, "--against", `${root}/${deployed}`], manifests];
  compare(`check --against 3,500 ${deployed}, against plain check`, ours, [check, manifests]);
}
