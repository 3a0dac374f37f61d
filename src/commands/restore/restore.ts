/** Restores, then normalizes, every list of an input. */

import { onDemand } from "../../base/validate.ts";
import type { RuleId } from "../../findings/catalogue.ts";
import { about, type Finding } from "../../findings/finding.ts";
import type { Holder, Inventory, Restorer } from "../../inventory/inventory.ts";
import { mistakesIn } from "../../inventory/mistakes.ts";
import { originalsOf, restoreFrom } from "../../inventory/originals.ts";
import { removeRecord } from "../../krm/annotations.ts";
import { upstreamTest } from "../../krm/hosts.ts";
import type { Settings } from "../../krm/settings.ts";
import type { Resource } from "../../manifests/resources.ts";
import { mergeAliases } from "../../ports/aliases.ts";
import { conflicts } from "../../ports/conflicts.ts";
import { statesProtocol } from "../../ports/entry.ts";
import type { Spelling } from "../../ports/normalize.ts";
import { respell, spellTcp } from "../../ports/normalize.ts";
import { andThen, entriesOf, namesOf } from "../../ports/port.ts";
import type { Outcome } from "../outcome.ts";
import { listChange } from "../outcome.ts";
import type { RepairedList } from "./renames.ts";
import { followRenames } from "./renames.ts";

/** The function, `restore` and `build`: the repairs, and the clashes that are left after them. */
export function restoreAll(inventory: Inventory, restorer?: Restorer): Outcome {
  const { changes, findings, lists } = repairAll(inventory, restorer);
  return { changes, findings: [...findings, ...lists.flatMap(clashesLeft)] };
}

/** Without a `restorer`, each list is restored from its originals. */
export function repairAll(inventory: Inventory, restorer?: Restorer): Outcome & { lists: RepairedList[] } {
  const { resources, holders, settings, declared } = inventory;
  const tracksUpstream = upstreamTest(resources.map(({ data }) => data));
  const restoreList: Restorer =
    restorer ?? ((holder, list) => restoreFrom(originalsOf(holder, list, declared), holder, list));

  function spellingOf({ data }: Resource): Spelling {
    if (settings.explicitProtocols !== undefined) return settings.explicitProtocols ? "all" : "none";
    return tracksUpstream(data) ? "twins" : "all";
  }

  const lists = holders.flatMap((holder) => repairLists(holder, restoreList, spellingOf(holder.resource), settings));
  const changes = lists.flatMap(({ resource, list, ports }) => listChange(resource, list, ports));
  const renames = followRenames(resources, lists, changes, settings);
  const isLeftUnspelt = ({ resource, ports }: RepairedList): boolean =>
    spellingOf(resource) === "twins" && !entriesOf(ports).every(statesProtocol);
  const findings = [
    ...lists.flatMap(({ resource, list, findings }) => about(resource, list.path, findings)),
    ...renames.findings,
    ...mistakesIn(inventory),
    ...(lists.some(isLeftUnspelt) ? [UPSTREAM] : []),
  ];
  return { changes: [...changes, ...renames.changes, ...resources.flatMap(removeRecord)], findings, lists };
}

function repairLists(holder: Holder, restoreList: Restorer, spelling: Spelling, { aliases }: Settings): RepairedList[] {
  const all = holder.lists.map((list) => ({ list, restored: restoreList(holder, list) }));
  // A new name is unique in the pod, as the API server warns of one that two containers use.
  const taken = onDemand(() => namesOf(all.flatMap(({ restored }) => restored.ports)));
  return all.map(({ list, restored }) => {
    const service = list.container === undefined;
    const respelt = andThen(restored, (ports) => respell(ports, service, taken));
    const explicit = { ...respelt, ports: spellTcp(respelt.ports, spelling) };
    const { ports, findings } = aliases === "merge" && !service ? andThen(explicit, mergeAliases) : explicit;
    return { resource: holder.resource, list, before: restored.ports, ports, findings };
  });
}

/** These say why a clash is left, so it needs no finding of its own. */
const EXPLANATIONS: RuleId[] = ["renumbered-twin", "unmergeable-alias"];

function clashesLeft({ resource, list, ports, findings }: RepairedList): Finding[] {
  if (findings.some(({ rule }) => EXPLANATIONS.includes(rule))) return [];
  return about(resource, list.path, conflicts(ports, list.container === undefined));
}

const UPSTREAM: Finding = {
  rule: "upstream-package",
  message:
    "TCP is spelt out only on twins, because `kpt pkg update` drops upstream changes to an entry spelt another way",
};
