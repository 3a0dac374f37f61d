/** Rules for the kinds that hold a port, and are neither a Service nor a workload. */

import { get, isMap, type Json, type JsonMap, listAt, repeats } from "../../base/data.ts";
import { pathsTo } from "../../base/pattern.ts";
import { conflicts, known, REPEATED_NAME } from "../../function/ports/conflicts.ts";
import { nameOf } from "../../function/ports/entry.ts";
import { portsIn } from "../../function/ports/lists.ts";
import { checking, manifestOf } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { INGRESS_BACKENDS, kindOf, type PortShape } from "../../kubernetes/kinds.ts";
import { isPlaceholder } from "../../kubernetes/resource.ts";
import { SERVICE_PORT } from "./entry.ts";
import { MISSING_NAME } from "./service.ts";
import {
  anyNumber,
  appProtocol,
  dnsLabel,
  FIELD_TYPE,
  type Fields,
  fieldFault,
  fieldFaults,
  ianaName,
  listShape,
  misplaced,
  missingNumber,
  numberOrName,
  orDefault,
  PORT_NUMBER,
  portNumber,
  protocol,
  under,
} from "./syntax.ts";

export const PORT_RANGE: Rule = {
  id: "port-range",
  severity: { check: "error" },
  meaning: "A NetworkPolicy's `endPort` is below its `port`, or its `port` is not a number",
  remedy: "Make `port` the first number of the range, and `endPort` the last",
  explanation: "A NetworkPolicy opens the numbers from `port` to `endPort`, so both must be numbers, in that order.",
  example: checking(
    manifestOf("networking.k8s.io/v1", "NetworkPolicy", [
      "podSelector: {}",
      "ingress: [{ports: [{port: 90, endPort: 80}]}]",
    ]),
  ),
};

type Validator = (value: Json | undefined) => Finding[];

const ENTRY = "an entry";

/** The API server reads a null entry as an empty mapping. */
function itemsOf(list: Json | undefined): Json[] {
  return listAt(list).map((entry) => entry ?? {});
}

function listFaults(list: Json | undefined, fields: Fields, rule: (entry: JsonMap, i: number) => Finding[]): Finding[] {
  const entries = itemsOf(list);
  const inEntries = entries.flatMap((entry, i) =>
    isMap(entry) ? under([i], [...fieldFaults(ENTRY, entry, fields), ...rule(entry, i)]) : [],
  );
  return [...listShape(Array.isArray(list) ? entries : list), ...inEntries];
}

const policyPorts: Validator = (list) =>
  listFaults(list, { protocol, port: numberOrName, endPort: portNumber }, portRange);

function portRange({ port, endPort }: JsonMap): Finding[] {
  if (typeof endPort !== "number" || isPlaceholder(port)) return [];
  if (typeof port === "number" && port <= endPort) return [];
  const start = typeof port === "number" ? `below its port ${port}` : "but no port number to start from";
  return [{ rule: PORT_RANGE, message: `${ENTRY} has endPort ${endPort}, ${start}`, path: ["endPort"] }];
}

const endpointsPorts: Validator = (list) => {
  const name = orDefault(dnsLabel, "");
  const fields = { name, port: orDefault(portNumber, 0), protocol: orDefault(protocol, ""), appProtocol };
  const unnamed: Finding = { rule: MISSING_NAME, message: `${ENTRY} has no name, in a subset with several ports` };
  return listFaults(list, fields, (entry) => {
    const needsName = listAt(list).length > 1 && nameOf(entry) === undefined;
    return [...missingNumber(ENTRY, entry, "port"), ...(needsName ? [unnamed] : [])];
  });
};

/** In an EndpointSlice the API server checks no number's range, and allows only one entry without a name. */
const slicePorts: Validator = (list) => {
  const entries = itemsOf(list);
  const namesakes = repeats([...entries.entries()], ([, entry]) =>
    isMap(entry) ? known(nameOf(entry) ?? "") : undefined,
  );
  const repeated = new Set(namesakes.map((group) => group[1]?.[0]));
  return listFaults(list, { name: orDefault(dnsLabel, ""), port: anyNumber, protocol, appProtocol }, (entry, i) => {
    if (!repeated.has(i)) return [];
    const name = nameOf(entry);
    if (name === undefined) return [{ rule: MISSING_NAME, message: "several entries have no name" }];
    return [{ rule: REPEATED_NAME, message: `several entries are named ${name}, which the API server rejects` }];
  });
};

/**
 * The OpenTelemetry operator turns each entry into both a Service port and a container port, so its webhook requires a
 * name that is valid for both.
 */
const collectorPorts: Validator = (list) => {
  const more = { name: orDefault(ianaName, ""), protocol: orDefault(protocol, ""), hostPort: orDefault(portNumber, 0) };
  const unnamed: Finding = { rule: MISSING_NAME, message: `${ENTRY} has no name, which the operator rejects` };
  const faults = listFaults(list, { ...SERVICE_PORT, ...more }, (entry) => [
    ...missingNumber(ENTRY, entry, "port"),
    ...(nameOf(entry) === undefined ? [unnamed] : []),
  ]);
  // The usual remedies for conflicts advise restoring, but portmend does not restore a collector's list.
  return [...faults, ...conflicts(portsIn(list), true).map((finding) => ({ ...finding, remedy: undefined }))];
};

const ingressBackend: Validator = (service) => {
  const subject = "the backend's port";
  const port = get(service, "port") ?? {};
  if (isPlaceholder(service) || isPlaceholder(port)) return [];
  if (!isMap(port)) {
    const remedy = "Write the port as `port: {number: 80}` or `port: {name: http}`";
    return [{ rule: FIELD_TYPE, message: `${subject} is not a mapping`, remedy, path: ["port"] }];
  }
  const faults = fieldFaults(subject, port, { name: orDefault(ianaName, ""), number: orDefault(portNumber, 0) });
  const stated = [port.name, port.number].filter(Boolean);
  const isUndecided = stated.length === 0 || (stated.length === 2 && !stated.some(isPlaceholder));
  if (faults.length > 0 || !isUndecided) return under(["port"], faults);
  const message = `${subject} has ${stated.length === 0 ? "neither a name nor" : "both a name and"} a number`;
  return [{ rule: PORT_NUMBER, message, remedy: "Give the backend's port either a name or a number", path: ["port"] }];
};

/** Before networking.k8s.io/v1, an Ingress backend had its port in `servicePort`. */
function retiredServicePorts(data: JsonMap): Finding[] {
  if (data.apiVersion !== "networking.k8s.io/v1" || data.kind !== "Ingress") return [];
  const backends = INGRESS_BACKENDS.flatMap((service) => pathsTo(data, service.replace(/\.service$/, "")));
  return backends.flatMap((path) =>
    under(path, misplaced("the backend", get(data, ...path), ["servicePort"], "`service.port`, as `number` or `name`")),
  );
}

const calledService: Validator = (service) => fieldFault("the service", service, "port", portNumber);

const VALIDATORS: Record<PortShape, Validator> = {
  "policy ports": policyPorts,
  backend: ingressBackend,
  "endpoints ports": endpointsPorts,
  "slice ports": slicePorts,
  "called service": calledService,
  "collector ports": collectorPorts,
};

export function otherKindFaults(data: JsonMap): Finding[] {
  const validates = kindOf(data)?.validates;
  if (!validates) return [];
  const paths = validates.paths.flatMap((pattern) => pathsTo(data, pattern));
  const faults = paths.flatMap((path) => under(path, VALIDATORS[validates.shape](get(data, ...path))));
  return [...faults, ...retiredServicePorts(data)];
}
