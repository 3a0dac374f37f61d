/** What the API server rejects or warns of, and what becomes of aliases. */
import type { Rule, Severities } from "./rule.ts";

const BOTH: Severities = { restore: "error", check: "error" };
const ERROR: Severities = { check: "error" };
const WARNING: Severities = { check: "warning" };
const INFO: Severities = { check: "info" };

export const VALIDITY_RULES = {
  "repeated-name": {
    severity: BOTH,
    meaning: "Two entries of a list have one name",
    remedy: "Rename or remove one",
  },
  "repeated-key": {
    severity: BOTH,
    meaning: "Two entries of a Service have one key",
    remedy: "Remove one, or state the protocol that it should have",
  },
  alias: {
    severity: { restore: "warning", check: "warning", serverSide: "error" },
    meaning: "Two entries of a container have one key, which server-side apply rejects",
    remedy: "Keep one of them, and point the references at it. `portmend check` says whether `aliases: merge` can",
  },
  "unmergeable-alias": {
    severity: BOTH,
    meaning: "`aliases: merge` would or might change traffic",
    remedy: "Refer to the port by number, or use `aliases: keep`",
  },
  "merged-alias": {
    severity: { restore: "info" },
    meaning: "Aliases became one entry",
    remedy: "Use the name that was kept in whatever is deployed from elsewhere",
  },
  "renamed-reference": {
    severity: { restore: "info" },
    meaning: "A reference follows its port to another name",
    remedy: "Write the new name in the source",
  },
  "unknown-field": {
    severity: ERROR,
    meaning: "An entry has a field that its kind does not, or its field stands outside it",
    remedy: "Correct or remove the field",
  },
  "field-type": {
    severity: ERROR,
    meaning: "A field, an entry or the list has the wrong type, such as a quoted number",
    remedy: "Write numbers without quotes, and names such as `no` in quotes",
  },
  "port-number": {
    severity: ERROR,
    meaning: "A number is missing or outside 1 to 65535, or an Ingress backend has a name beside it",
    remedy: "Give it a number from 1 to 65535",
  },
  "port-range": {
    severity: ERROR,
    meaning: "A NetworkPolicy's `endPort` is below its `port`, or has no number to start from",
    remedy: "Make `port` the first number of the range, and `endPort` the last",
  },
  protocol: {
    severity: ERROR,
    meaning: "The protocol is not `TCP`, `UDP` or `SCTP`",
    remedy: "State one of those, in upper case",
  },
  "name-syntax": {
    severity: ERROR,
    meaning:
      "The name of a Service's or an endpoint's port is not a DNS label of up to 63 characters, or a container port's name or a reference is not an IANA service name of up to 15",
    remedy: "Shorten the name, and use only a-z, 0-9 and -",
  },
  "app-protocol": {
    severity: ERROR,
    meaning: "`appProtocol` is not a qualified name",
    remedy: "Use a name such as `http` or `example.com/custom`",
  },
  "no-ports": {
    severity: ERROR,
    meaning: "A Service has no ports, and is neither headless nor ExternalName",
    remedy: "Add one, or make it headless with `clusterIP: None`",
  },
  "missing-name": {
    severity: ERROR,
    meaning: "A Service, Endpoints or EndpointSlice with several ports lacks a name that it needs",
    remedy: "Name every entry",
  },
  "node-port": {
    severity: ERROR,
    meaning:
      "A Service asks for a node port that its type does not allow, is headless as a NodePort or LoadBalancer, or has a node port outside 1 to 65535. The cluster's own range is not checked",
    remedy: "Remove it, or set `type: NodePort`",
  },
  "repeated-node-port": {
    severity: ERROR,
    meaning: "Entries that are not twins, or an entry and the health check, ask for one nodePort",
    remedy: "Give each its own; only twins can share one",
  },
  "repeated-host-port": {
    severity: ERROR,
    meaning: "A pod binds one host address, port and protocol twice",
    remedy: "Give each its own hostPort",
  },
  "host-network": {
    severity: ERROR,
    meaning: "On the host's network, a hostPort differs from its containerPort",
    remedy: "Remove the hostPort, or make it the containerPort",
  },
  "ephemeral-ports": {
    severity: ERROR,
    meaning: "An ephemeral container has ports",
    remedy: "Remove them",
  },
  "too-many-ports": {
    severity: ERROR,
    meaning: "A Knative Service has more than one port",
    remedy: "Knative serves one; keep that",
  },
  "probe-port": {
    severity: ERROR,
    meaning:
      "The port of a probe or hook is neither a valid number nor a valid name. A `grpc` probe takes only a number",
    remedy: "Give a number from 1 to 65535, or a port's name",
  },
  "host-ip-alone": {
    severity: WARNING,
    meaning: "An entry has a hostIP and no hostPort",
    remedy: "Add the hostPort, or remove the hostIP",
  },
  "overlapping-port": {
    severity: WARNING,
    meaning: "Two containers of a pod declare one key",
    remedy: "A pod's containers share their ports; declare it in the one that listens",
  },
  "shared-name": {
    severity: WARNING,
    meaning: "Two containers of a pod use one port name",
    remedy: "Rename one",
  },
  "unresolved-name": {
    severity: WARNING,
    meaning: "A reference names no port, and the pods or Service that it means are in the input",
    remedy: "Name the port so, or refer to one that is there",
  },
  "implicit-protocol": {
    severity: INFO,
    meaning: "An entry states no protocol",
    remedy: "Run portmend last, after all patches, to spell it out",
  },
  "shared-number": {
    severity: INFO,
    meaning: "Twins or aliases, whose later changes client-side apply corrupts",
    remedy:
      "Before you change them, apply the unchanged manifests once with `kubectl apply --server-side --force-conflicts`, and stay with that",
  },
} satisfies Record<string, Rule>;
