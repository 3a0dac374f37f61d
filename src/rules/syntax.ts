/** The API server's grammar for the values of ports. */
import type { Json } from "../base/data.ts";
import type { RuleId } from "../findings/catalogue.ts";
import { PROTOCOLS } from "../ports/entry.ts";
import { NAME_LENGTH } from "../ports/normalize.ts";

export interface Fault {
  rule: RuleId;
  /** Completes "It must". */
  must: string;
}

/** Says what is wrong with a value, if anything is. */
export type Syntax = (value: Json) => Fault | undefined;

const LABEL = /^[a-z\d]([-a-z\d]*[a-z\d])?$/;

export const anyNumber: Syntax = (value) => {
  const isInt32 = typeof value === "number" && (value | 0) === value;
  return isInt32 ? undefined : { rule: "field-type", must: "be a whole number, without quotes" };
};

export const portNumber: Syntax = (value) => {
  const isInRange = Number(value) >= 1 && Number(value) <= 65535;
  return anyNumber(value) ?? (isInRange ? undefined : { rule: "port-number", must: "be from 1 to 65535" });
};

export const anyBoolean: Syntax = (value) =>
  typeof value === "boolean" ? undefined : { rule: "field-type", must: "be true or false, without quotes" };

export const anyText: Syntax = (value) =>
  typeof value === "string" ? undefined : { rule: "field-type", must: "be text; put it in quotes" };

function text(rule: RuleId, demandOn: (value: string) => string | undefined): Syntax {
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
export const dnsLabel = text("name-syntax", (name) => labelDemand(name, NAME_LENGTH.service));

/** The name of a container's port, and any reference to a port by name. */
export const ianaName = text("name-syntax", (name) => {
  if (name.includes("--")) return "not hold --";
  const letter = /[a-z]/.test(name) ? undefined : "hold a letter, or else be a number without quotes";
  return labelDemand(name, NAME_LENGTH.container) ?? letter;
});

export const numberOrName: Syntax = (value) => (typeof value === "string" ? ianaName(value) : portNumber(value));

export const protocol = text("protocol", (value) =>
  PROTOCOLS.includes(value) ? undefined : "be one of TCP, UDP and SCTP",
);

/** A qualified name, as a label's key is. */
export const appProtocol = text("app-protocol", (value) => {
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
