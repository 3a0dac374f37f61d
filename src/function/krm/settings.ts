import type { Place } from "../../base/errors.ts";
import type { ApplyMethod } from "../../kubernetes/apply-method.ts";
import type { Overrides } from "../../kubernetes/findings/finding.ts";
import type { DeployerName } from "../../kubernetes/findings/rule.ts";
import { POD_KINDS, type PodKind } from "../../kubernetes/kinds.ts";
import type { Entry } from "../ports/entry.ts";

/** One port list as it was before the patches (its originals), from function config or from `--originals`. */
export interface Declared {
  /** The API group. Set for originals from a manifest, and undefined for originals from the config. */
  group?: string | undefined;
  kind: string;
  name: string;
  namespace: string | undefined;
  /** A container's name, or a list's id. */
  container: string | undefined;
  entries: Entry[];
  place: () => Place;
}

/** The globs of `exclude`, and the folder that they are relative to. */
export interface Exclusion {
  folder: string;
  globs: string[];
}

export interface Settings {
  mode: "restore" | "record" | "check";
  aliases: "keep" | "merge";
  /**
   * Whether to add `protocol: TCP`. If undefined, TCP is added everywhere, but only on twins in a kpt package with an
   * upstream.
   */
  explicitProtocols: boolean | undefined;
  /** If false, a quoted number, a lower-case protocol and a `TCP,UDP` stay as they are written. */
  normalizes: boolean;
  quiet: boolean;
  /** Whether to fail when portmend is unsure of a list, or has no originals to restore from. */
  strict: boolean;
  originals: Declared[];
  /** Whether originals also match a resource whose name has gained a prefix or suffix. */
  followsRenames: boolean;
  podKinds: PodKind[];
  /**
   * When the function runs in a container: the path, inside the container, of the kustomization that lists the
   * function.
   */
  kustomization: string | undefined;
  /**
   * Client-side or server-side apply. If undefined, the resource's deployer decides, and the default is client-side.
   */
  applyWith: ApplyMethod | undefined;
  /** The tool that deploys the resources. Undefined if neither the repository nor the user names a tool. */
  deployer: DeployerName | undefined;
  /** The tool that deploys a file's resources, if the repository shows which tool that is. */
  knownDeployerOf(file: string): DeployerName | undefined;
  /** The namespace for the resources that state none, if their deployer sets a namespace. */
  defaultNamespace?: string | undefined;
  exclude: Exclusion[];
  rules: Overrides;
}

/** The settings from one config or from the command line. In this form, `applyWith` may also name a deployer. */
export type SettingsLayer = Partial<Omit<Settings, "applyWith">> & {
  applyWith?: ApplyMethod | "portmend" | "argocd" | undefined;
};

function wayOfApplying({ applyWith, deployer }: SettingsLayer = {}): Pick<Settings, "applyWith" | "deployer"> {
  if (applyWith === "portmend") return { applyWith: undefined, deployer: "portmend" };
  return applyWith === "argocd" ? { applyWith: undefined, deployer: "Argo CD" } : { applyWith, deployer };
}

/**
 * Combines the settings from several sources, and fills in the defaults. A later source wins, except that lists are
 * concatenated.
 */
export function combineSettings(...layers: SettingsLayer[]): Settings {
  const last = <Key extends keyof SettingsLayer>(key: Key): SettingsLayer[Key] | undefined =>
    layers.findLast((layer) => layer[key] !== undefined)?.[key];
  return {
    mode: last("mode") ?? "restore",
    aliases: last("aliases") ?? "keep",
    explicitProtocols: last("explicitProtocols"),
    normalizes: last("normalizes") ?? true,
    quiet: last("quiet") ?? false,
    strict: last("strict") ?? false,
    originals: layers.flatMap((layer) => layer.originals ?? []),
    followsRenames: last("followsRenames") ?? true,
    podKinds: [...POD_KINDS, ...layers.flatMap((layer) => layer.podKinds ?? [])],
    kustomization: last("kustomization"),
    ...wayOfApplying(layers.findLast(({ applyWith, deployer }) => applyWith ?? deployer)),
    knownDeployerOf: () => undefined,
    exclude: layers.flatMap((layer) => layer.exclude ?? []),
    rules: layers.reduce((rules: Overrides, layer) => Object.assign(rules, layer.rules), {}),
  };
}
