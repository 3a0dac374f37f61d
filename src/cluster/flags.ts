/** The kubectl flags that portmend knows, grouped by purpose. Within portmend a flag is written `--name=value`. */

import { InputError } from "../base/errors.ts";

type Flags = Record<string, { type: "string" | "boolean"; short?: string }>;

const SHORT: Partial<Record<string, string>> = {
  namespace: "n",
  server: "s",
  filename: "f",
  kustomize: "k",
  recursive: "R",
  selector: "l",
  "all-namespaces": "A",
  output: "o",
  v: "v",
};

/** Both arguments are names between spaces. A switch takes a value only after `=`, as `--dry-run=server` does. */
function declare(withValue: string, switches: string): Flags {
  const declared = (names: string, type: "string" | "boolean"): [string, Flags[string]][] =>
    names.split(" ").map((name) => [name, { type, ...(SHORT[name] && { short: SHORT[name] }) }]);
  return Object.fromEntries([...declared(withValue, "string"), ...declared(switches, "boolean")]);
}

/** The flags that choose the cluster, the user and the namespace. */
export const CLUSTER_FLAGS = declare(
  "namespace context kubeconfig kuberc cluster server user as as-group as-uid as-user-extra token username password " +
    "client-certificate client-key certificate-authority tls-server-name request-timeout cache-dir",
  "insecure-skip-tls-verify disable-compression match-server-version",
);

/** The cluster flags, plus the flags that choose which objects `kubectl get` lists. */
export const LIST_FLAGS: Flags = { ...CLUSTER_FLAGS, ...declare("selector", "all-namespaces") };

/** The values of these flags must never be printed. */
export const SECRET_FLAGS = ["token", "password"];

export const APPLY_FLAGS: Flags = {
  ...CLUSTER_FLAGS,
  ...declare(
    "filename kustomize selector output template field-manager grace-period timeout prune-allowlist prune-whitelist " +
      "applyset subresource v vmodule log-flush-frequency profile profile-output",
    "recursive dry-run server-side force-conflicts force prune all overwrite validate openapi-patch cascade wait " +
      "record show-managed-fields allow-missing-template-keys warnings-as-errors",
  ),
};

/** Turns an option token of Node's `parseArgs` into `--name=value`, or `--name` for a switch. */
export function longFlag({
  name,
  rawName,
  value,
}: {
  name: string;
  rawName: string;
  value?: string | undefined;
}): string {
  if (value === undefined && APPLY_FLAGS[name]?.type === "string") throw new InputError(`${rawName} needs a value`);
  // kubectl takes -n=x for -n x.
  return value === undefined ? `--${name}` : `--${name}=${rawName.startsWith("--") ? value : value.replace(/^=/, "")}`;
}

export function flagName(flag: string): string {
  return flag.slice(2).split("=", 1).join();
}

/** If a flag is repeated, the last value counts. A switch with no value gives "true". */
export function flagValue(flags: string[], name: string): string | undefined {
  const flag = flags.findLast((candidate) => flagName(candidate) === name);
  return flag === `--${name}` ? "true" : flag?.slice(name.length + 3);
}

export function isOn(flags: string[], name: string): boolean {
  return /^(?:1|t|true)$/i.test(flagValue(flags, name) ?? "");
}

export function onlyFlags(flags: string[], names: string[]): string[] {
  return flags.filter((flag) => names.includes(flagName(flag)));
}

export function withoutFlags(flags: string[], names: string[]): string[] {
  return flags.filter((flag) => !names.includes(flagName(flag)));
}
