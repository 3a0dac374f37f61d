/**
 * What the temporary copy of a tree can leave out, to save most of kustomize's time. If the simplified copy fails to
 * build, a full copy is built.
 */

import type { JsonMap } from "../../base/data.ts";
import { onDemand, perObject } from "../../base/memo.ts";
import { stepsOf } from "../../base/pattern.ts";
import type { Settings } from "../../function/krm/settings.ts";
import { isKnownToKustomize, POD_KINDS } from "../../kubernetes/kinds.ts";
import { blockEntries } from "../../yaml/read/block.ts";
import type { Document, Source } from "../../yaml/read/source.ts";
import { plainKind } from "../../yaml/read/split.ts";
import { applySplices, type Splice } from "../../yaml/text.ts";
import { functionSteps, hasPlugins, partsOf, type Tree } from "../load/tree.ts";

export interface Shortcuts {
  /** Leaves out the schemas in CustomResourceDefinitions, which are most of the text of many trees. */
  noDefinitions: boolean;
  /**
   * Gives kustomize a schema with only the lists that bear on ports. Loading Kubernetes' whole schema is nine tenths of
   * a small build.
   */
  smallSchema: boolean;
}

export const NO_SHORTCUTS: Shortcuts = { noDefinitions: false, smallSchema: false };

/**
 * Under the small schema, a patch replaces lists such as `env` instead of merging them. That changes no port, unless a
 * replacement copies from those lists or portmend looks for port names in them.
 */
export function shortcutsFor(tree: Tree, settings: Settings, mayUseSmallSchema: boolean): Shortcuts {
  if (hasPlugins(tree)) return NO_SHORTCUTS;
  const parts = partsOf(tree.layers);
  const choosesSchema = tree.layers.some(({ file }) => file?.named("openapi").value !== undefined);
  const mergesAliases = [settings, ...functionSteps(tree).map((step) => step.settings)].some(
    ({ aliases }) => aliases === "merge",
  );
  const readsOtherLists = parts.some(
    ({ step }) => step.type === "read" && step.address.some((name) => OTHER_LISTS.test(name)),
  );
  const merges = parts.some(({ step }) => step.type === "merge");
  return {
    noDefinitions: true,
    smallSchema: mayUseSmallSchema && merges && !choosesSchema && !mergesAliases && !readsOtherLists,
  };
}

/** The lists of built-in kinds that Kubernetes' schema merges, and the small schema does not. */
const OTHER_LISTS =
  /^(?:env|volume\w+|imagePullSecrets|secrets|hostAliases|topologySpreadConstraints|finalizers|ownerReferences)$/;

export const smallSchema = onDemand(() => {
  const merged = (key: string, fields: JsonMap = {}): JsonMap => ({
    type: "array",
    items: { type: "object", properties: fields },
    "x-kubernetes-patch-strategy": "merge",
    "x-kubernetes-patch-merge-key": key,
  });
  const ports = (key: string): JsonMap => ({
    ports: { ...merged(key), "x-kubernetes-list-map-keys": [key, "protocol"] },
  });
  const containers = merged("name", ports("containerPort"));
  const podSpec = { containers, initContainers: containers, ephemeralContainers: merged("name") };
  const nested = (path: string, fields: JsonMap): JsonMap =>
    stepsOf(path).reduceRight((properties, step) => ({ [step]: { type: "object", properties } }), fields);
  const definition = (group: string, version: string, kind: string, properties: JsonMap): [string, JsonMap] => [
    `${group}.${version}.${kind}`,
    { type: "object", properties, "x-kubernetes-group-version-kind": [{ group, version, kind }] },
  ];
  const workloads = POD_KINDS.filter(({ group }) => isKnownToKustomize({ apiVersion: group ? `${group}/v1` : "v1" }));
  const definitions = [
    definition("", "v1", "Service", nested("spec", ports("port"))),
    ...workloads.flatMap(({ group, kind, path }) =>
      (kind === "CronJob" ? ["v1", "v1beta1"] : ["v1"]).map((version) =>
        definition(group, version, kind, nested(path, podSpec)),
      ),
    ),
    ...["Mutating", "Validating"].flatMap((type) =>
      ["v1", "v1beta1"].map((version) =>
        definition("admissionregistration.k8s.io", version, `${type}WebhookConfiguration`, {
          webhooks: merged("name"),
        }),
      ),
    ),
  ];
  return JSON.stringify({ definitions: Object.fromEntries(definitions) });
});

/**
 * A file's text without the schemas of its CustomResourceDefinitions, or undefined if it has none. Cached, since many
 * overlays use the same definitions.
 */
export const withoutDefinitionSchemas = perObject((source: Source): string | undefined => {
  if (!source.text.includes("CustomResourceDefinition")) return undefined;
  const cuts = source.documents
    .filter((document) => plainKind(document.text) === "CustomResourceDefinition")
    .flatMap(schemasIn);
  return cuts.length > 0 ? applySplices(source.text, cuts) : undefined;
});

function schemasIn(definition: Document): Splice[] {
  const { text } = definition;
  const spec = blockEntries(text)?.find(({ key }) => key === "spec");
  const schemas = spec?.entries.filter(({ key }) => key === "versions" || key === "validation") ?? [];
  // A schema stays if the text after it has a `*`, which may be a YAML alias of an anchor in the schema.
  const unused = schemas.filter(({ end }) => !text.includes("*", end));
  return definition.inSource(unused.map(({ start, column, end }) => ({ start: start - column, end, text: "" })));
}
