/** Rules for one entry of a Service or a container. */

import type { V1ContainerPort, V1ServicePort } from "@kubernetes/client-node";
import type { Json } from "../../base/data.ts";
import { describe } from "../../function/ports/describe.ts";
import type { Entry } from "../../function/ports/entry.ts";
import type { PortList } from "../../function/ports/lists.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import {
  anyNumber,
  anyText,
  appProtocol,
  dnsLabel,
  fieldFaults,
  ianaName,
  misplaced,
  missingNumber,
  numberOrName,
  orDefault,
  portNumber,
  protocol,
  type Syntax,
} from "./syntax.ts";

const entryProtocol = orDefault(protocol, "");

export const SERVICE_PORT: Record<keyof V1ServicePort, Syntax> = {
  name: orDefault(dnsLabel, ""),
  port: orDefault(portNumber, 0),
  protocol: entryProtocol,
  targetPort: orDefault(numberOrName, 0, ""),
  // The valid range depends on the Service's type, so service.ts checks the range.
  nodePort: anyNumber,
  appProtocol,
};

const CONTAINER_PORT: Record<keyof V1ContainerPort, Syntax> = {
  name: orDefault(ianaName, ""),
  containerPort: orDefault(portNumber, 0),
  protocol: entryProtocol,
  hostPort: orDefault(portNumber, 0),
  hostIP: anyText,
};

/**
 * Finds the fields of a port entry that were written beside `ports`, in the container or the Service's spec. Custom
 * workloads are passed over, since their schemas may allow fields with those names.
 */
export function fieldsBesideList(parent: Json | undefined, { podSpec, container }: PortList): Finding[] {
  if (podSpec && !podSpec.kind.builtIn) return [];
  const fields = Object.keys({ ...SERVICE_PORT, ...CONTAINER_PORT }).filter((field) => field !== "name");
  return misplaced(podSpec ? `container ${container}` : "the Service", parent, fields, "an entry of ports");
}

export function entryFaults(entry: Entry, { podSpec }: PortList): Finding[] {
  const subject = describe(entry);
  if (!podSpec) return [...fieldFaults(subject, entry, SERVICE_PORT), ...missingNumber(subject, entry, "port")];
  // Knative fills in a missing containerPort.
  const missing = podSpec.kind.singlePort ? [] : missingNumber(subject, entry, "containerPort");
  return [...fieldFaults(subject, entry, CONTAINER_PORT), ...missing];
}
