/**
 * Substitutes the `${VARIABLE}`s in a Flux or Argo CD object, as `postBuild` does in the Flux Kustomization that
 * deploys the object.
 */

import { stringify } from "yaml";
import { Allowance, MIB } from "../../base/allowance.ts";
import { get, isMap, type Json, type JsonMap, listAt, mapAt } from "../../base/data.ts";
import { attempt } from "../../base/errors.ts";
import { statedNamespace } from "../../kubernetes/resource.ts";
import { Source } from "../../yaml/read/source.ts";
import { dataOf, isEncryptedText, type LookUp } from "./deployed-objects.ts";
import type { GitOpsObject } from "./objects.ts";

/**
 * Matches the `$$` of an escaped `$${NAME}`, or `${NAME...}`. The rest, such as `:=default`, may hold other variables.
 */
const MENTION = /\$(\$)(?=\{)|\$\{([A-Za-z_]\w*)\b((?:[^{}]|\{[^{}]*\}){0,4096})\}/g;
const SWITCH = "kustomize.toolkit.fluxcd.io/substitute";
/** The limit on the text that variables add to one object. It is more than the API server stores for one object. */
const MOST_FILLED_IN = 4 * MIB;

/**
 * `deployer` is the Flux Kustomization that deploys the object. A variable whose value is unknown gets its default if
 * it has one, and otherwise stays as it is written.
 */
export async function withVariables(
  object: GitOpsObject,
  deployer: JsonMap | undefined,
  lookUp: LookUp,
): Promise<GitOpsObject> {
  const { data } = object;
  const isOff = ["labels", "annotations"].some((field) => get(data, "metadata", field, SWITCH) === "disabled");
  if (isOff || !JSON.stringify(data).includes("${")) return object;
  // A Flux Kustomization in another repository may deploy the object, with variables that portmend cannot see.
  if (deployer?.kind !== "Kustomization") return { ...object, lacksVariables: true };
  if (!get(deployer, "spec", "postBuild")) return object;
  const { variables, isComplete } = await variablesOf(deployer, lookUp);
  let lacksVariables = false;
  const filledIn = new Allowance(MOST_FILLED_IN, "Flux's variables make this object too large for the API server");

  function expanded(text: string): string {
    return text.replace(MENTION, (mention, dollar: string | undefined, name: string, rest: string) => {
      if (dollar) return dollar;
      const value = variables.get(name) ?? (isComplete ? "" : undefined);
      const [, fallback] = /^:?[=-](.*)$/s.exec(rest) ?? [];
      const isKnown = value !== undefined && !isEncryptedText(value) && (rest === "" || fallback !== undefined);
      lacksVariables ||= !isKnown;
      filledIn.spend(value?.length ?? 0);
      if (fallback !== undefined && !value) return expanded(fallback);
      return isKnown ? value : mention;
    });
  }

  // Flux substitutes in the object's YAML text, so a string that has no quotes there may become a number or a list.
  function inValue(value: Json): Json {
    if (Array.isArray(value)) return value.map(inValue);
    if (isMap(value))
      return Object.fromEntries(Object.entries(value).map(([key, inner]) => [expanded(key), inValue(inner)]));
    if (typeof value !== "string" || !value.includes("${")) return value;
    const text = expanded(value);
    if (stringify(value, { lineWidth: 0 }) !== `${value}\n`) return text;
    const source = new Source("", `value: ${text}`);
    const parsed = attempt(() => get(source.documents[0]?.data, "value"));
    filledIn.spend(source.aliases.bytes);
    return parsed === undefined ? text : parsed;
  }
  return { ...object, data: mapAt(inValue(data)), lacksVariables };
}

async function variablesOf(
  deployer: JsonMap,
  lookUp: LookUp,
): Promise<{ variables: Map<string, string>; isComplete: boolean }> {
  const { substitute, substituteFrom } = mapAt(deployer, "spec", "postBuild");
  const pairs: [string, Json][] = [];
  let isComplete = true;
  for (const reference of listAt(substituteFrom)) {
    const found = await lookUp(reference, statedNamespace(deployer));
    if (found) pairs.push(...dataOf(found.data));
    else isComplete = false;
  }
  pairs.push(...Object.entries(mapAt(substitute)));
  return {
    variables: new Map(pairs.map(([name, value]) => [name, String(value ?? "").replaceAll("\n", "")])),
    isComplete,
  };
}
