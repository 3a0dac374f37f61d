import type { Place } from "../../base/errors.ts";
import type { ApplyMethod } from "../../kubernetes/apply-method.ts";
import type { Overrides } from "../../kubernetes/findings/finding.ts";
import type { DeployerName } from "../../kubernetes/findings/rule.ts";
import { POD_KINDS, type PodKind } from "../../kubernetes/kinds.ts";
import type { Entry } from "../ports/entry.ts";

/** One list's originals, from function config or from `--originals`. */
export interface Declared {
  /** Config names no group; a manifest does. */
  group?: string | undefined;
  kind: string;
  name: string;
  namespace: string | undefined;
  /** A container's name, or a list's id. */
  container: string | undefined;
  entries: Entry[];
  place: () => Place;
}

/** Globs, and the folder that they start from. */
export interface Exclusion {
  folder: string;
  globs: string[];
}

export interface Settings {
  mode: "restore" | "record" | "check";
  aliases: "keep" | "merge";
  /** Undefined leaves it to the default, which depends on the resource's kpt package. */
  explicitProtocols: boolean | undefined;
  /** False leaves a quoted number, a lower-case protocol and a `TCP,UDP` as they are written. */
  normalizes: boolean;
  quiet: boolean;
  /** Fail where portmend is unsure, or has nothing to restore from. */
  strict: boolean;
  originals: Declared[];
  /** Whether originals may serve a resource that has their name with a prefix or suffix. */
  followsRenames: boolean;
  podKinds: PodKind[];
  /** Where a container finds the kustomization that lists it. */
  kustomization: string | undefined;
  /** Undefined leaves it to what deploys the resource, and else means client-side. */
  applyWith: ApplyMethod | undefined;
  /** Undefined where neither the repository nor the user says. */
  deployer: DeployerName | undefined;
  /** The deployer of a file's resources, where the repository itself shows one. */
  knownDeployerOf(file: string): DeployerName | undefined;
  /** Where the resources that state no namespace go, if what deploys them says so. */
  defaultNamespace?: string | undefined;
  exclude: Exclusion[];
  rules: Overrides;
}

/** Settings as one config or the command line gives them. There, `applyWith` may name a deployer. */
export type SettingsLayer = Partial<Omit<Settings, "applyWith">> & {
  applyWith?: ApplyMethod | "portmend" | "argocd" | undefined;
};

function wayOfApplying({ applyWith, deployer }: SettingsLayer = {}): Pick<Settings, "applyWith" | "deployer"> {
  if (applyWith === "portmend") return { applyWith: undefined, deployer: "portmend" };
  return applyWith === "argocd" ? { applyWith: undefined, deployer: "Argo CD" } : { applyWith, deployer };
}

/** The defaults under each layer of settings. A later layer wins, and lists add up. */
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
