/** Reads the private copy's output: for each list of the real output, the steps that it went through. */
import { get, groupBy, type JsonMap, mapAt, textAt } from "../base/data.ts";
import { resourceName, statedNamespace } from "../base/metadata.ts";
import type { Finding } from "../findings/finding.ts";
import { indexDeclared } from "../inventory/declared.ts";
import type { Restorer } from "../inventory/inventory.ts";
import { givenOriginals, originalsOf, restoreFrom } from "../inventory/originals.ts";
import type { Settings } from "../krm/settings.ts";
import { identityOf } from "../ports/entry.ts";
import type { PodKind } from "../ports/kinds.ts";
import { podKindOf } from "../ports/kinds.ts";
import { isInit, type PortList, portLists } from "../ports/lists.ts";
import { sameList } from "../ports/match.ts";
import { entriesOf } from "../ports/port.ts";
import type { Passage } from "./passage.ts";
import { replay } from "./replay.ts";
import { hitField, type Step, snapshotField } from "./steps.ts";
import { putRight } from "./verdict.ts";

export interface Trace {
  steps: Step[];
  hasOwnSchema: boolean;
  /** The copy's version of a resource of the real output. */
  copyOf(data: JsonMap): JsonMap | undefined;
}

export function indexCopies(copies: JsonMap[]): Trace["copyOf"] {
  const identity = (data: JsonMap): string =>
    [data.apiVersion, data.kind, statedNamespace(data), resourceName(data)].join(" ");
  const index = groupBy(copies, identity);
  return (data) => index.get(identity(data))?.[0];
}

export function tracedRestorer({ steps, hasOwnSchema, copyOf }: Trace, { podKinds, originals }: Settings): Restorer {
  const declared = indexDeclared(originals);
  return (subject, list) => {
    const { data } = subject.resource;
    const copy = copyOf(data);
    const passages = copy && passagesOf(copy, list, steps, podKinds);
    if (!passages) {
      const plain = restoreFrom(originalsOf(subject, list, declared), subject, list);
      return { ...plain, findings: list.ports.length > 0 ? [UNTRACED, ...plain.findings] : plain.findings };
    }
    if (passages.length === 0) return restoreFrom(originalsOf(subject, list, declared), subject, list);
    const merges =
      !hasOwnSchema && (podKindOf(data, podKinds)?.builtIn ?? true) && /\bv1$/.test(textAt(data, "apiVersion") ?? "");
    const replayed = replay(passages, merges);
    const built = putRight(list, replayed, subject.annotations.removed);
    // Hand-written originals can still bring back what was lost before the tree, but nothing that it removed.
    const given = givenOriginals(subject, list, declared)?.filter(
      (entry) =>
        entriesOf(built.ports).some((one) => identityOf(one) === identityOf(entry)) ||
        !replayed.seen.some((one) => identityOf(one) === identityOf(entry)),
    );
    const restored = restoreFrom(given ? [given] : [], subject, { ...list, ports: built.ports });
    return { ports: restored.ports, findings: [...built.findings, ...restored.findings] };
  };
}

const UNTRACED: Finding = {
  rule: "unsure-list",
  message: "kustomize's list stands, as its patches could not be followed",
  remedy: "Check whether the build gives the same names and ports each time",
};

/** Undefined when the copy does not account for the list. */
function passagesOf(copy: JsonMap, list: PortList, steps: Step[], podKinds: PodKind[]): Passage[] | undefined {
  const listsIn = (data: JsonMap): PortList[] =>
    portLists({ ...data, apiVersion: copy.apiVersion ?? null, kind: copy.kind ?? null }, podKinds);
  const sameContainer = (lists: PortList[], other: PortList): PortList | undefined =>
    lists.find((one) => one.container === other.container && isInit(one) === isInit(other));
  let afterwards = listsIn(copy);
  let after = sameContainer(afterwards, list);
  if (!after || !sameList(after.ports, list.ports)) return undefined;

  const passages: Passage[] = [];
  for (const step of steps.toReversed()) {
    const isHit = get(copy, hitField(step.id)) === true;
    if (get(copy, snapshotField(step.id)) === undefined) {
      if (isHit) return undefined;
      continue;
    }
    const lists = listsIn(mapAt(copy, snapshotField(step.id)));
    const { path } = after;
    const isRenamed = (one: PortList): boolean =>
      (step.type === "json" || step.type === "replace") &&
      one.path.join() === path.join() &&
      !sameContainer(afterwards, one);
    const before: PortList | undefined = sameContainer(lists, after) ?? lists.find(isRenamed);
    const patch = step.type === "port merge" && isHit ? sameContainer(listsIn(step.patch.data), after) : undefined;
    passages.unshift({ step, before: before ?? { ...after, ports: [] }, after: after.ports, patch });
    if (!before) break;
    [after, afterwards] = [before, lists];
  }
  return passages;
}
