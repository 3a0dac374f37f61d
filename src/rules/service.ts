/** Rules for a Service's list as a whole. */
import { groupBy, type JsonMap, listAt, repeats } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { known, unnamedAmongSeveral } from "../ports/conflicts.ts";
import { describe, describeAll } from "../ports/describe.ts";
import { isPlaceholder, numberOf, protocolOf } from "../ports/entry.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf, pathOf } from "../ports/port.ts";
import { portNumberFault } from "./syntax.ts";

type ServiceRule = (spec: JsonMap, ports: Port[]) => Finding[];

const nodePortOf = ({ entry }: Port): number => (typeof entry.nodePort === "number" ? entry.nodePort : 0);
const allocates = (spec: JsonMap): boolean => spec.type === "NodePort" || spec.type === "LoadBalancer";

const noPorts: ServiceRule = (spec) => {
  const mayGoWithout =
    spec.clusterIP === "None" || spec.type === "ExternalName" || [spec.clusterIP, spec.type].some(isPlaceholder);
  if (mayGoWithout || !Array.isArray(spec.ports ?? []) || listAt(spec.ports).length > 0) return [];
  return [
    {
      rule: "no-ports",
      message: "the Service has no ports",
    },
  ];
};

const missingName: ServiceRule = (_, ports) =>
  unnamedAmongSeveral(ports).map((port) => ({
    rule: "missing-name",
    message: `${describe(port.entry)} has no name, in a Service with several ports`,
    path: pathOf(port),
  }));

const nodePort: ServiceRule = (spec, ports) =>
  ports.filter(nodePortOf).flatMap((port): Finding[] => {
    const about = { rule: "node-port", path: pathOf(port, "nodePort") } as const;
    const message = `${describe(port.entry)} has nodePort ${nodePortOf(port)}`;
    if ((spec.type || "ClusterIP") === "ClusterIP") {
      return [{ ...about, message: `${message} in a ClusterIP Service` }];
    }
    // The cluster's own range is narrower, and is not known here.
    const fault = allocates(spec) ? portNumberFault(nodePortOf(port)) : undefined;
    return fault ? [{ ...about, message, remedy: `It must ${fault}, and in the cluster's range` }] : [];
  });

const repeatedNodePort: ServiceRule = (spec, ports) => {
  const asking = ports.filter(nodePortOf);
  const byNumber = groupBy(asking, ({ entry }) => numberOf(entry));
  // Twins share the first nodePort that one of them asks for. Every other request is a new allocation.
  const isAllocation = (port: Port, first = byNumber.get(numberOf(port.entry))?.[0] ?? port): boolean =>
    port === first || nodePortOf(port) !== nodePortOf(first);
  return repeats(asking, (port) => String(nodePortOf(port)))
    .filter(
      (group) =>
        repeats(group, ({ entry }) => known(protocolOf(entry))).length > 0 ||
        (allocates(spec) && group.filter((port) => known(numberOf(port.entry)) && isAllocation(port)).length > 1),
    )
    .map(([first, ...rest]) => ({
      rule: "repeated-node-port",
      message: `${describeAll(entriesOf([first, ...rest]))} ask for nodePort ${nodePortOf(first)}`,
      path: pathOf(rest[0] ?? first, "nodePort"),
    }));
};

export const SERVICE_RULES: ServiceRule[] = [noPorts, missingName, nodePort, repeatedNodePort];
