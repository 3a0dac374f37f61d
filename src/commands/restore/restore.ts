/** Restores, then normalizes, every list of an input. */
import { onDemand } from "../../base/memory.ts";
import type { RuleId } from "../../findings/catalogue.ts";
import { about, type Finding } from "../../findings/finding.ts";
import type { Holder, Inventory, Restorer } from "../../inventory/inventory.ts";
import { mistakesIn } from "../../inventory/mistakes.ts";
import { originalsOf, restoreFrom } from "../../inventory/originals.ts";
import { removeRecord } from "../../krm/annotations.ts";
import { upstreamTest } from "../../krm/hosts.ts";
import type { Resource } from "../../manifests/resources.ts";
import { aliasFindings } from "../../ports/aliases.ts";
import { conflicts } from "../../ports/conflicts.ts";
import { statesProtocol } from "../../ports/entry.ts";
import { isServiceList } from "../../ports/lists.ts";
import { respell, type Spelling, spellTcp } from "../../ports/normalize.ts";
import { andThen, entriesOf, namesOf } from "../../ports/port.ts";
import type { Outcome } from "../outcome.ts";
import { mergeAliases } from "./merge.ts";
import { changesOf, followSplits, type RepairedList, renameFinding } from "./renames.ts";

/** The function, `restore` and `build`: the repairs, and the clashes that are left after them. */
export function restoreAll(inventory: Inventory, restorer?: Restorer): Outcome {
  const { changes, findings, lists } = repairAll(inventory, restorer);
  return { changes, findings: [...findings, ...lists.flatMap(clashesLeft)] };
}

/** Without a `restorer`, each list is restored from its originals. */
export function repairAll(inventory: Inventory, restorer?: Restorer): Outcome & { lists: RepairedList[] } {
  const { resources, holders, settings, declared } = inventory;
  const restoreList: Restorer =
    restorer ?? ((holder, list) => restoreFrom(originalsOf(holder, list, declared), holder, list));

  const respelt = holders.flatMap((holder) => restoreAndRespell(holder, restoreList));
  const split = { lists: respelt, renames: followSplits(inventory, respelt) };
  // TCP is spelt out after the merge, which must see where a protocol was left out.
  const { lists: merged, renames } = settings.aliases === "merge" ? mergeAliases(inventory, split) : split;
  const { lists, findings: ofSpelling } = spellAll(inventory, merged);

  const findings = [
    ...lists.flatMap(({ resource, list, findings }) => about(resource, list.path, findings)),
    ...renames.map(renameFinding),
    ...mistakesIn(inventory),
    ...ofSpelling,
  ];
  return { changes: [...changesOf(lists, renames), ...resources.flatMap(removeRecord)], findings, lists };
}

function spellAll(
  { resources, settings }: Inventory,
  unspelt: RepairedList[],
): { lists: RepairedList[]; findings: Finding[] } {
  const tracksUpstream = upstreamTest(resources.map(({ data }) => data));

  function spellingOf({ data }: Resource): Spelling {
    if (settings.explicitProtocols !== undefined) return settings.explicitProtocols ? "all" : "none";
    return tracksUpstream(data) ? "twins" : "all";
  }

  const lists = unspelt.map((list) => ({ ...list, ports: spellTcp(list.ports, spellingOf(list.resource)) }));
  const isLeftUnspelt = ({ resource, ports }: RepairedList): boolean =>
    spellingOf(resource) === "twins" && !entriesOf(ports).every(statesProtocol);
  return { lists, findings: lists.some(isLeftUnspelt) ? [UPSTREAM] : [] };
}

function restoreAndRespell(holder: Holder, restoreList: Restorer): RepairedList[] {
  const all = holder.lists.map((list) => ({ list, restored: restoreList(holder, list) }));
  // A new name is unique in the pod, as the API server warns of one that two containers use.
  const taken = onDemand(() => namesOf(all.flatMap(({ restored }) => restored.ports)));
  return all.map(({ list, restored }) => {
    const { ports, findings } = andThen(restored, (own) => respell(own, isServiceList(list), taken));
    return { resource: holder.resource, list, before: restored.ports, ports, findings };
  });
}

/** These say why a clash is left, so it needs no finding of its own. */
const EXPLANATIONS: RuleId[] = ["renumbered-twin", "unmergeable-alias"];

function clashesLeft({ resource, list, ports, findings }: RepairedList): Finding[] {
  if (findings.some(({ rule }) => EXPLANATIONS.includes(rule))) return [];
  return about(resource, list.path, [...conflicts(ports, isServiceList(list)), ...aliasFindings({ ...list, ports })]);
}

const UPSTREAM: Finding = {
  rule: "upstream-package",
  message:
    "TCP is spelt out only on twins, because `kpt pkg update` drops upstream changes to an entry spelt another way",
};
