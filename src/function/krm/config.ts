/** Reads function config, as a PortMend or a ConfigMap, into settings. */

import { dirname } from "node:path";
import { get, isMap, type Json, listAt, mapAt, type Path, withValue } from "../../base/data.ts";
import { InputError, type Place } from "../../base/errors.ts";
import { onDemand } from "../../base/memo.ts";
import { validate } from "../../base/validate.ts";
import { dataAs, placeOf, type Resource } from "../../yaml/read/resources.ts";
import { API_VERSION, configSchemas, portSchemas } from "./schema.ts";
import type { Declared, SettingsLayer } from "./settings.ts";

/** Cached, because a mounted tree may hold a thousand configs. */
const schemasForAnyRule = onDemand(() => configSchemas());

/** Reads the config at `root` in `resource`. */
export function readConfig(resource: Resource, root: Path, ruleIds?: string[]): SettingsLayer {
  const config = configAt(resource, root);
  const failBelow =
    (...below: Path) =>
    (problem: string, path: Path): Error =>
      new InputError(`bad config: ${problem}`, placeOf(resource, [...root, ...below, ...path]));

  if (isMap(config) && Object.keys(config).length === 0) return {};
  const { configMapData, portMend } = ruleIds ? configSchemas(ruleIds) : schemasForAnyRule();
  if (get(config, "kind") === "ConfigMap") {
    const data = Object.entries(mapAt(config, "data")).map(([key, value]) => [key, asBoolean(value)]);
    return validate(configMapData, Object.fromEntries(data), failBelow("data"));
  }
  if (get(config, "kind") !== "PortMend")
    throw failBelow()(`the config must be a PortMend (${API_VERSION}) or a ConfigMap`, ["kind"]);

  const { originals, podSpecs, exclude, rules, ...scalars } = validate(portMend, config, failBelow()).spec ?? {};
  const declared = (originals ?? []).map(({ kind, name, namespace, container }, i): Declared => {
    const path = ["spec", "originals", i];
    const fail = (problem: string, below: Path): Error =>
      failBelow(...path)(`in the originals of ${kind} ${name}, ${problem}`, ["ports", ...below]);
    if (container === undefined && kind !== "Service") throw fail("container is required", []);
    const entries = listAt(config, ...path, "ports");
    validate(portSchemas()[container === undefined ? "service" : "container"], entries, fail);
    const place = (): Place => placeOf(resource, [...root, ...path]);
    return { kind, name, namespace, container, entries: entries.filter(isMap), place };
  });
  const exclusions = exclude ? [{ folder: dirname(placeOf(resource).file), globs: exclude }] : [];
  return { ...scalars, originals: declared, podKinds: podSpecs ?? [], exclude: exclusions, rules: rules ?? {} };
}

const SWITCHES = ["explicitProtocols", "quiet", "strict"];

/**
 * Reads the config so that an unquoted `no` or `off` is text in a name or a severity, but is a boolean in one of the
 * SWITCHES.
 */
function configAt(resource: Resource, root: Path): Json {
  let config = get(dataAs(resource, "kustomize"), ...root) ?? {};
  for (const path of ["spec", "data"].flatMap((field) => SWITCHES.map((name) => [field, name]))) {
    if (typeof get(config, ...path) !== "string") continue;
    config = withValue(config, path, get(dataAs(resource, "kubectl"), ...root, ...path)) ?? {};
  }
  return config;
}

/** A ConfigMap's values are all strings, so "true" and "false" stand for booleans. */
function asBoolean(value: Json): Json {
  return value === "true" || value === "false" ? value === "true" : value;
}
