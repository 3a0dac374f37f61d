/** The API server's grammar for names and numbers. Each function says what is wrong, if anything is. */
import { NAME_LENGTH } from "../ports/normalize.ts";

const LABEL = /^[a-z\d]([-a-z\d]*[a-z\d])?$/;
const LABEL_RULE = "hold only a-z, 0-9 and -, with no - at either end";

export function portNumberFault(value: number): string | undefined {
  return value >= 1 && value <= 65535 ? undefined : "be from 1 to 65535";
}

/** A Service port's name is a DNS label. */
export function serviceNameFault(name: string): string | undefined {
  if (name.length > NAME_LENGTH.service) return `be at most ${NAME_LENGTH.service} characters long`;
  return LABEL.test(name) ? undefined : LABEL_RULE;
}

/** A container port's name, and any reference to one, is an IANA service name. */
export function containerNameFault(name: string): string | undefined {
  if (name.length > NAME_LENGTH.container) return `be at most ${NAME_LENGTH.container} characters long`;
  if (!LABEL.test(name)) return LABEL_RULE;
  if (name.includes("--")) return "not hold --";
  return /[a-z]/.test(name) ? undefined : "hold a letter, or else be a number without quotes";
}

/** A qualified name, as a label's key is. */
export function appProtocolFault(value: string): string | undefined {
  const [name = "", domain, extra] = value.split("/").reverse();
  const isDomain =
    domain === undefined || (domain.length <= 253 && domain.split(".").every((part) => LABEL.test(part)));
  const isName = name.length <= 63 && /^[a-z\d]([-\w.]*[a-z\d])?$/i.test(name);
  return isName && isDomain && extra === undefined ? undefined : "be a name such as http or example.com/custom";
}
