/** Rules for one entry of a Service or a container. */
import { get, isMap, type Json, type JsonMap, listAt } from "../base/data.ts";
import type { RuleId } from "../findings/catalogue.ts";
import type { Finding } from "../findings/finding.ts";
import { describe } from "../ports/describe.ts";
import {
  CONTAINER_FIELDS,
  type Entry,
  isPlaceholder,
  isUnset,
  PROTOCOLS,
  protocolsOf,
  SERVICE_FIELDS,
} from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import { appProtocolFault, containerNameFault, portNumberFault, serviceNameFault } from "./syntax.ts";

export interface EntryContext {
  service: boolean;
  /** Knative fills a missing number in. */
  numberOptional: boolean;
}

type EntryRule = (entry: Entry, context: EntryContext) => Finding[];

const fieldsOf = ({ service }: EntryContext): Record<string, string> => (service ? SERVICE_FIELDS : CONTAINER_FIELDS);

function must(rule: RuleId, entry: Entry, field: string, fault: string | undefined): Finding[] {
  if (fault === undefined || isPlaceholder(entry[field])) return [];
  const message = `${describe(entry)} has ${field}: ${JSON.stringify(entry[field])}, which the API server rejects`;
  return [{ rule, message, remedy: `It must ${fault}`, path: [field] }];
}

/** What is wrong with a value that is a port's number or its name. */
export function numberOrNameFault(value: Json | undefined): string | undefined {
  if (typeof value === "string") return containerNameFault(value);
  return typeof value === "number" && Number.isInteger(value) ? portNumberFault(value) : "be a number or a name";
}

const unknownField: EntryRule = (entry, context) =>
  Object.keys(entry)
    .filter((field) => !Object.hasOwn(fieldsOf(context), field))
    .map((field) => ({
      rule: "unknown-field",
      message: `${describe(entry)} has the unknown field ${field}, which strict validation rejects`,
      remedy: `The fields are ${Object.keys(fieldsOf(context)).join(", ")}`,
      path: [field],
    }));

const fieldType: EntryRule = (entry, context) =>
  Object.entries(fieldsOf(context)).flatMap(([field, type]) => {
    const value = entry[field] ?? null;
    const isNumber = typeof value === "number" && (value | 0) === value;
    if (value === null || (type !== "text" && isNumber) || (type !== "number" && typeof value === "string")) return [];
    return must(
      "field-type",
      entry,
      field,
      type === "text" ? "be text; put it in quotes" : "be a whole number, without quotes",
    );
  });

const portNumber: EntryRule = (entry, { service, numberOptional }) => {
  const main = service ? "port" : "containerPort";
  const missing: Finding[] =
    (entry[main] ?? 0) === 0 && !numberOptional
      ? [
          {
            rule: "port-number",
            message: `${describe(entry)} has no ${main}`,
          },
        ]
      : [];
  // 0 asks for the default. A nodePort's range depends on the Service's type.
  const outOfRange = [main, service ? "targetPort" : "hostPort"].flatMap((field) => {
    const value = entry[field];
    return typeof value === "number" && value !== 0 ? must("port-number", entry, field, portNumberFault(value)) : [];
  });
  return [...missing, ...outOfRange];
};

const protocol: EntryRule = (entry) => {
  const value = entry.protocol;
  if (typeof value !== "string" || isUnset(value) || PROTOCOLS.includes(value)) return [];
  const mendable = protocolsOf(entry).every((one) => PROTOCOLS.includes(one));
  return must(
    "protocol",
    entry,
    "protocol",
    `be one of TCP, UDP and SCTP${mendable ? "; `portmend restore` rewrites it so" : ""}`,
  );
};

const nameSyntax: EntryRule = (entry, { service }) => {
  const grammar = service ? { name: serviceNameFault, targetPort: containerNameFault } : { name: containerNameFault };
  return Object.entries(grammar).flatMap(([field, faultOf]) => {
    const value = entry[field];
    return typeof value === "string" && value ? must("name-syntax", entry, field, faultOf(value)) : [];
  });
};

const appProtocol: EntryRule = (entry, { service }) =>
  service && typeof entry.appProtocol === "string"
    ? must("app-protocol", entry, "appProtocol", appProtocolFault(entry.appProtocol))
    : [];

export const ENTRY_RULES: EntryRule[] = [unknownField, fieldType, portNumber, protocol, nameSyntax, appProtocol];

/** The list must be a list, and its entries mappings. */
export function listShape(data: JsonMap, { path }: PortList): Finding[] {
  const list = get(data, ...path) ?? [];
  if (!Array.isArray(list) && !isPlaceholder(list)) {
    return [{ rule: "field-type", message: "ports is not a list", remedy: "Start each entry with a dash" }];
  }
  return listAt(list).flatMap((entry, i): Finding[] => {
    const remedy = "Write it as fields, such as `name: web` and the number";
    return isMap(entry) || isPlaceholder(entry)
      ? []
      : [{ rule: "field-type", message: "an entry is not a mapping", remedy, path: [i] }];
  });
}
