/**
 * The schemas of the config and of hand-written originals. fn-config/portmend.schema.json is generated from `portMend`.
 */

import * as z from "zod/mini";
import { onDemand } from "../../base/memo.ts";
import { only } from "../../base/validate.ts";

export const API_VERSION = "portmend.dev/v1alpha1";

function described<Schema extends z.ZodMiniType>(schema: Schema, description: string): Schema {
  z.globalRegistry.add(schema, { description });
  return schema;
}

// The schemas are built on demand. Most runs validate nothing, and building them would add a tenth to a small run.
export const portSchemas = onDemand(() => {
  const text = z.optional(z.nullable(z.string()));
  // A string is allowed for a quoted number, a placeholder or a named targetPort.
  const number = z.union([z.number(), z.string()]);
  const optionalNumber = z.optional(z.nullable(number));
  const common = { name: text, protocol: text };
  const service = { ...common, targetPort: optionalNumber, nodePort: optionalNumber, appProtocol: text };
  const container = { ...common, hostPort: optionalNumber, hostIP: text };
  return {
    service: z.array(only({ port: number, ...service })),
    container: z.array(only({ containerPort: number, ...container })),
    either: z.array(only({ port: z.optional(number), containerPort: z.optional(number), ...service, ...container })),
  };
});

/** Without `ruleIds`, the schema accepts any id under `rules`. Only `check` reads that field. */
export function configSchemas(ruleIds?: string[]) {
  const original = only({
    kind: z.string(),
    name: described(z.string(), "The resource's name, either before or after kustomize renames the resource."),
    namespace: z.optional(z.string()),
    container: described(
      z.optional(z.string()),
      "The container's name. Required except for a Service. May start with the pod spec's path: spec.leader/app.",
    ),
    ports: portSchemas().either,
  });
  const podSpec = only({
    group: z.string(),
    kind: z.string().check(z.regex(/^\w+$/)),
    path: described(
      z.string().check(z.regex(/^[\w-]+(\.([\w-]+|\*))*$/)),
      "The dotted path of the pod spec, such as spec.template.spec. A * stands for each list item or mapping value.",
    ),
  });
  const scalars = {
    mode: described(
      z.optional(z.enum(["restore", "record", "check"])),
      "restore repairs port lists, record saves them for a later restore, and check only reports. Default: restore.",
    ),
    aliases: described(
      z.optional(z.enum(["keep", "merge"])),
      "Whether to keep or to merge a container's entries that have the same number and protocol. Default: keep.",
    ),
    explicitProtocols: described(
      z.optional(z.boolean()),
      "Whether to add protocol: TCP to entries that state no protocol. Default: true.",
    ),
    quiet: described(z.optional(z.boolean()), "Whether to print only errors on stderr."),
    strict: described(
      z.optional(z.boolean()),
      "Whether to fail when portmend is unsure of a port list, or has no originals to restore from.",
    ),
    kustomization: described(
      z.optional(z.string()),
      "For a container function: the folder, inside the container, of the kustomization that lists this config.",
    ),
    applyWith: described(
      z.optional(z.enum(["client", "server", "portmend", "argocd"])),
      "How the manifests are applied: client-side, server-side, by portmend apply or by Argo CD. Default: client.",
    ),
  };
  const severity = z.enum(["off", "info", "warning", "error"]);
  const spec = only({
    ...scalars,
    originals: described(z.nullish(z.array(original)), "Port lists as they were before the patches."),
    podSpecs: described(
      z.nullish(z.array(podSpec)),
      "Custom kinds that hold a pod spec, in addition to the kinds that portmend knows.",
    ),
    exclude: described(z.nullish(z.array(z.string())), "Paths that check leaves out, as globs relative to this file."),
    rules: described(
      z.nullish(z.partialRecord(ruleIds ? z.enum(ruleIds) : z.string(), severity)),
      "The severity that check gives a rule, by the rule's id.",
    ),
  });
  return {
    configMapData: only(scalars),
    portMend: only({
      apiVersion: z.literal(API_VERSION),
      kind: z.literal("PortMend"),
      metadata: z.optional(z.unknown()),
      spec: z.nullish(spec),
    }),
  };
}
