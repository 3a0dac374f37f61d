/** The API server's syntax for each field of a port, and functions that check a mapping's fields against it. */

import { get, isMap, type Json, type JsonMap, listAt, type Path } from "../../base/data.ts";
import { shortened } from "../../base/text.ts";
import { PROTOCOLS } from "../../function/ports/entry.ts";
import { NAME_LENGTH } from "../../function/ports/normalize.ts";
import { checking, podWith, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { isPlaceholder } from "../../kubernetes/resource.ts";

export const UNKNOWN_FIELD: Rule = {
  id: "unknown-field",
  severity: { check: "error" },
  meaning: "A port entry has an unknown field, or a field of an entry is written outside the entry",
  remedy: "Correct or remove the field",
  explanation:
    "kubectl rejects a field that the kind does not have. Most often the field is misspelt, belongs to a " +
    "container's port and not a Service's, or is indented wrongly.",
  example: checking(serviceWith(["{port: 80, containerPort: 8080}"])),
};

export const FIELD_TYPE: Rule = {
  id: "field-type",
  severity: { check: "error" },
  meaning: "A field, an entry or the list has the wrong type, such as a quoted number",
  remedy: "Write numbers without quotes, and names such as `no` in quotes",
  fix: "entry",
  explanation:
    "The API server does not convert types. A number in quotes is text, and a bare `no` or `on` is a boolean.",
  example: checking(serviceWith(["{port: '80'}"])),
};

export const PORT_NUMBER: Rule = {
  id: "port-number",
  severity: { check: "error" },
  meaning: "A port number is missing or outside 1 to 65535, or an Ingress backend has both a port name and a number",
  remedy: "Give the port a number from 1 to 65535",
  explanation: "A port number has 16 bits, and Kubernetes reads 0 as a missing number.",
  example: checking(serviceWith(["{port: 70000}"])),
};

export const PROTOCOL: Rule = {
  id: "protocol",
  severity: { check: "error" },
  meaning: "The protocol is not `TCP`, `UDP` or `SCTP`",
  remedy: "State `TCP`, `UDP` or `SCTP`, in upper case",
  fix: "entry",
  explanation: "`protocol` is the transport, in upper case. HTTP and gRPC go in `appProtocol`.",
  example: checking(serviceWith(["{port: 80, protocol: HTTP}"])),
};

export const NAME_SYNTAX: Rule = {
  id: "name-syntax",
  severity: { check: "error" },
  meaning:
    "A port name is invalid. A Service or an endpoint needs a DNS label of up to 63 characters. A container or a " +
    "reference needs an IANA service name of up to 15 characters",
  remedy: "Shorten the name, and use only a-z, 0-9 and -",
  fix: "entry",
  explanation:
    "A container's port name, and each reference to that name, has at most 15 characters. A Service's own port " +
    "names may have 63.",
  example: checking(podWith(["{name: prometheus-metrics, containerPort: 9090}"])),
};

export const APP_PROTOCOL: Rule = {
  id: "app-protocol",
  severity: { check: "error" },
  meaning: "`appProtocol` is not a qualified name",
  remedy: "Use a name such as `http` or `example.com/custom`",
  explanation: "`appProtocol` has the syntax of a label's key: a name, with an optional domain before a slash.",
  example: checking(serviceWith(["{port: 80, appProtocol: http/1.1/tls}"])),
};

interface Fault {
  rule: Rule;
  /** Completes the sentence "The value must ...". */
  must: string;
}

/** Says what is wrong with a value, if anything is. */
export type Syntax = (value: Json) => Fault | undefined;

const LABEL = /^[a-z\d]([-a-z\d]*[a-z\d])?$/;

export const anyNumber: Syntax = (value) => {
  const isInt32 = typeof value === "number" && (value | 0) === value;
  return isInt32 ? undefined : { rule: FIELD_TYPE, must: "be a whole number, without quotes" };
};

export const portNumber: Syntax = (value) => {
  const isInRange = Number(value) >= 1 && Number(value) <= 65535;
  return anyNumber(value) ?? (isInRange ? undefined : { rule: PORT_NUMBER, must: "be from 1 to 65535" });
};

export const anyBoolean: Syntax = (value) =>
  typeof value === "boolean" ? undefined : { rule: FIELD_TYPE, must: "be true or false, without quotes" };

export const anyText: Syntax = (value) =>
  typeof value === "string" ? undefined : { rule: FIELD_TYPE, must: "be a string, so put it in quotes" };

function text(rule: Rule, demandOn: (value: string) => string | undefined): Syntax {
  return (value) => {
    if (typeof value !== "string") return anyText(value);
    const must = demandOn(value);
    return must === undefined ? undefined : { rule, must };
  };
}

function labelDemand(name: string, length: number): string | undefined {
  if (name.length > length) return `be at most ${length} characters long`;
  return LABEL.test(name) ? undefined : "hold only a-z, 0-9 and -, with no - at either end";
}

/** The name of a Service's or an endpoint's port. */
export const dnsLabel = text(NAME_SYNTAX, (name) => labelDemand(name, NAME_LENGTH.service));

/** The name of a container's port, and any reference to a port by name. */
export const ianaName = text(NAME_SYNTAX, (name) => {
  if (name.includes("--")) return "not hold --";
  const letter = /[a-z]/.test(name) ? undefined : "hold a letter, or else be a number without quotes";
  return labelDemand(name, NAME_LENGTH.container) ?? letter;
});

export const numberOrName: Syntax = (value) => (typeof value === "string" ? ianaName(value) : portNumber(value));

export const protocol = text(PROTOCOL, (value) =>
  PROTOCOLS.includes(value) ? undefined : "be one of TCP, UDP and SCTP",
);

/** A qualified name, which is also the syntax of a label's key. */
export const appProtocol = text(APP_PROTOCOL, (value) => {
  const [name = "", domain, extra] = value.split("/").reverse();
  const isDomain =
    domain === undefined || (domain.length <= 253 && domain.split(".").every((part) => LABEL.test(part)));
  const isName = name.length <= 63 && /^[a-z\d]([-\w.]*[a-z\d])?$/i.test(name);
  return isName && isDomain && extra === undefined ? undefined : "be a name such as http or example.com/custom";
});

/** In most fields, 0 or "" asks for the default. */
export function orDefault(syntax: Syntax, ...unset: (0 | "")[]): Syntax {
  return (value) => (unset.some((zero) => zero === value) ? undefined : syntax(value));
}

/** The syntax of each field that a mapping may have. */
export type Fields = Record<string, Syntax>;

/** `subject` names `parent` in the message. A missing field is not a fault. */
export function fieldFault(subject: string, parent: Json | undefined, field: string, syntax: Syntax): Finding[] {
  const value = get(parent, field) ?? null;
  const fault = value === null || isPlaceholder(value) ? undefined : syntax(value);
  if (!fault) return [];
  const message = `${subject} has ${field}: ${shortened(JSON.stringify(value))}, which the API server rejects`;
  return [{ rule: fault.rule, message, remedy: `The value must ${fault.must}`, path: [field] }];
}

export function fieldFaults(subject: string, parent: JsonMap, fields: Fields): Finding[] {
  return Object.keys(parent).flatMap((field): Finding[] => {
    const syntax = Object.hasOwn(fields, field) && fields[field];
    if (syntax) return fieldFault(subject, parent, field, syntax);
    return [unknownField(subject, field, `The fields are ${Object.keys(fields).join(", ")}`)];
  });
}

/** Reports each of `fields` that `parent` has, most likely through wrong indentation. `home` is where they belong. */
export function misplaced(subject: string, parent: Json | undefined, fields: string[], home: string): Finding[] {
  return fields
    .filter((field) => get(parent, field) !== undefined)
    .map((field) => unknownField(subject, field, `Move the field into ${home}`));
}

function unknownField(subject: string, field: string, remedy: string): Finding {
  const message = `${subject} has the unknown field ${shortened(field)}, which strict validation rejects`;
  return { rule: UNKNOWN_FIELD, message, remedy, path: [field] };
}

export function missingNumber(subject: string, parent: Json | undefined, field: string): Finding[] {
  return (get(parent, field) ?? 0) === 0 ? [{ rule: PORT_NUMBER, message: `${subject} has no ${field}` }] : [];
}

/** `ports` must be a list, and its entries mappings. */
export function listShape(list: Json | undefined): Finding[] {
  if (!Array.isArray(list ?? []) && !isPlaceholder(list)) {
    return [{ rule: FIELD_TYPE, message: "ports is not a list", remedy: "Start each entry with a dash" }];
  }
  return listAt(list).flatMap((entry, i): Finding[] => {
    if (isMap(entry) || isPlaceholder(entry)) return [];
    const remedy = "Write the entry as a mapping, such as `port: 80`, or `containerPort: 80` in a container";
    return [{ rule: FIELD_TYPE, message: "an entry is not a mapping", remedy, path: [i] }];
  });
}

/** Puts `prefix` before the path of each finding. */
export function under(prefix: Path, findings: Finding[]): Finding[] {
  return findings.map((finding) => ({ ...finding, path: [...prefix, ...(finding.path ?? [])] }));
}
