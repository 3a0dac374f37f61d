/**
 * The resources that a deployable sends to the cluster. Their ports are repaired if Argo CD builds them with portmend's
 * plugin, and a resource is left out if a later source of the same Application overrides it.
 */

import { get, groupBy, type JsonMap } from "../base/data.ts";
import { isExpected } from "../base/errors.ts";
import { perObject } from "../base/memo.ts";
import type { Deployed } from "../cluster/model/deployed.ts";
import { takeInventory } from "../function/krm/inventory.ts";
import { repairAll } from "../function/restore.ts";
import { resourceId, withNamespace } from "../kubernetes/resource.ts";
import { type Context, NOT_AT_RISK, type Rendered } from "../kustomize/follow.ts";
import { editedData } from "../yaml/edit/write.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { type Deployable, settingsFor } from "./render/deployable.ts";
import { type RenderOptions, render } from "./render/render.ts";
import { NOT_CHECKED } from "./rules/unchecked.ts";

/** Throws the same errors as `render`. */
export async function renderDelivered(
  deployable: Deployable,
  context: Context,
  options?: RenderOptions,
): Promise<Rendered> {
  const built = await render(deployable, context, options);
  if (built === NOT_AT_RISK) return built;
  const rendered = deployable.source ? await withoutOverridden(built, deployable, context) : built;
  return deployable.isRepaired ? repaired(rendered, deployable, context) : rendered;
}

/** Repairs the ports as `portmend build` would. Damage that `build` cannot repair stays among the findings. */
function repaired(rendered: Rendered, deployable: Deployable, context: Context): Rendered {
  const inventory = takeInventory(rendered.resources, settingsFor(deployable, context));
  const { edits, findings } = repairAll(inventory, rendered.intended);
  const editsOf = groupBy(edits, ({ resource }) => resource);
  const resources = rendered.resources.map((resource) => {
    const resourceEdits = editsOf.get(resource);
    return resourceEdits ? { ...resource, data: editedData(resource.data, resourceEdits) } : resource;
  });
  const unrepaired = findings.filter(({ rule, repair }) => !repair && (rule.fromPatches || rule === NOT_CHECKED));
  return { ...rendered, resources, intended: undefined, findings: [...rendered.findings, ...unrepaired] };
}

/** If several resources of an Application have the same kind, namespace and name, Argo CD applies only the last. */
async function withoutOverridden(rendered: Rendered, deployable: Deployable, context: Context): Promise<Rendered> {
  const overridden = new Set<string>();
  for (const source of rendered.resources.length > 0 ? (deployable.source?.following ?? []) : [])
    for (const id of await idsIn(context)(source)) overridden.add(id);
  const isApplied = ({ data }: Resource): boolean =>
    !get(data, "metadata", "name") || !overridden.has(idIn(deployable, data));
  return { ...rendered, resources: rendered.resources.filter(isApplied) };
}

/**
 * An Argo CD source may hold several manifests of one object. All are checked, but Argo CD applies only the last, so
 * only the last manifest is compared with the deployed object.
 */
export function forLastNamesakes(deployed: Deployed, resources: Resource[], deployable: Deployable): Deployed {
  if (!deployable.source) return deployed;
  const lastOf = new Map(resources.map(({ data }) => [idIn(deployable, data), data]));
  return (manifest) => (lastOf.get(idIn(deployable, manifest)) === manifest ? deployed(manifest) : []);
}

function idIn(deployable: Deployable, data: JsonMap): string {
  return resourceId(withNamespace(data, deployable.namespace));
}

/**
 * The ids of a source's resources. A source that cannot be built has none, and the check of that source reports the
 * failure.
 */
const idsIn = perObject((context: Context) =>
  perObject(async (source: Deployable): Promise<string[]> => {
    try {
      const resources = source.skipped ? [] : (await render(source, context)).resources;
      return resources.map(({ data }) => idIn(source, data));
    } catch (error) {
      if (!isExpected(error)) throw error;
      return [];
    }
  }),
);
