/** The shapes of what users write. fn-config/portmend.schema.json is generated from `portMend`. */

import * as z from "zod/mini";
import { onDemand } from "../../base/memo.ts";
import { only } from "../../base/validate.ts";

export const API_VERSION = "portmend.dev/v1alpha1";

function described<Schema extends z.ZodMiniType>(schema: Schema, description: string): Schema {
  z.globalRegistry.add(schema, { description });
  return schema;
}

// Most runs validate nothing, and to build the schemas at each start would take a tenth of a small run.
export const portSchemas = onDemand(() => {
  const text = z.optional(z.nullable(z.string()));
  // Text is for quoted numbers, placeholders and a named targetPort.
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

/** Without `ruleIds`, any id may stand under `rules`, which only `check` reads. */
export function configSchemas(ruleIds?: string[]) {
  const original = only({
    kind: z.string(),
    name: described(z.string(), "Today's name, or one that kustomize has since changed."),
    namespace: z.optional(z.string()),
    container: described(
      z.optional(z.string()),
      "Required, except for a core Service. It may have its pod spec before it: spec.leader/app.",
    ),
    ports: portSchemas().either,
  });
  const podSpec = only({
    group: z.string(),
    kind: z.string().check(z.regex(/^\w+$/)),
    path: described(
      z.string().check(z.regex(/^[\w-]+(\.([\w-]+|\*))*$/)),
      "Dotted path of the pod spec, such as spec.template.spec. * is each item or value.",
    ),
  });
  const scalars = {
    mode: described(z.optional(z.enum(["restore", "record", "check"])), "Default: restore."),
    aliases: described(z.optional(z.enum(["keep", "merge"])), "merge keeps one entry for each key. Default: keep."),
    explicitProtocols: described(z.optional(z.boolean()), "false adds no protocol: TCP. Default: true."),
    quiet: described(z.optional(z.boolean()), "Keeps all but errors off stderr."),
    strict: described(z.optional(z.boolean()), "Fails where portmend is unsure, or has nothing to restore from."),
    kustomization: described(z.optional(z.string()), "Where a container finds the kustomization that lists it."),
    applyWith: described(
      z.optional(z.enum(["client", "server", "portmend", "argocd"])),
      "How the manifests are applied, or by what. Default: client.",
    ),
  };
  const severity = z.enum(["off", "info", "warning", "error"]);
  const spec = only({
    ...scalars,
    originals: described(z.nullish(z.array(original)), "Port lists as they were before the patches."),
    podSpecs: described(z.nullish(z.array(podSpec)), "More custom kinds that hold a pod spec."),
    exclude: described(z.nullish(z.array(z.string())), "Paths that check leaves out, as globs relative to this file."),
    rules: described(
      z.nullish(z.partialRecord(ruleIds ? z.enum(ruleIds) : z.string(), severity)),
      "The severity of rules in check.",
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
