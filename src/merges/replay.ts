/** Goes through a list's history again, with the patches matched by key. */
import type { Finding } from "../findings/finding.ts";
import { describeAll } from "../ports/describe.ts";
import { identityOf } from "../ports/entry.ts";
import { counterparts, sameList } from "../ports/match.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf } from "../ports/port.ts";
import { below } from "./address.ts";
import { rebased, withChanges } from "./align.ts";
import { afterEdit } from "./replay-edit.ts";
import { afterMerges } from "./replay-merge.ts";
import type { Replay } from "./replay-state.ts";
import { followed } from "./replay-state.ts";
import type { History, Transition, Written } from "./steps.ts";
import { originIn } from "./steps.ts";

/** `merges` is whether kustomize surely knows the merge keys of this kind. */
export function replayHistory(history: History, merges: boolean, written: Written = () => undefined): Replay {
  const originals = history[0]?.before.ports ?? [];
  const replay: Replay = {
    meant: originals.map((port) => ({ ...port, origin: { type: "original", index: port.index ?? 0 } })),
    seen: [],
    patchEntries: [],
    replaced: undefined,
    findings: [],
  };
  for (const transition of history) {
    const { step, after } = transition;
    replay.seen.push(...entriesOf(replay.meant));
    const meant = take(transition, replay, merges, written);
    // Where kustomize got it right, its order and spelling are the ones to keep.
    replay.meant = sameList(meant, after.ports) ? rebased(after.ports, meant, originIn(step)) : meant;
  }
  return replay;
}

function take(transition: Transition, replay: Replay, merges: boolean, written: Written): Port[] {
  const { step, before, after } = transition;
  switch (step.type) {
    case "merge":
      return afterMerges(transition, replay, merges);
    case "json":
    case "replace":
      return afterEdit(transition, replay);
    case "read":
      if (below(step.address, before) && !sameList(replay.meant, before.ports)) {
        replay.findings.push(copiedDamage(transition));
      }
      return followed(transition, replay);
    case "plugin":
      return followed(transition, replay);
    case "function": {
      const ports = written(transition) ?? after.ports;
      return step.sees ? rebased(ports, replay.meant, originIn(step)) : afterBlindFunction(transition, ports, replay);
    }
  }
}

/** It has not seen the patches, so an entry that it brings back is already known better here. */
function afterBlindFunction({ step, before }: Transition, ports: Port[], { meant, seen }: Replay): Port[] {
  const known = new Set([...seen, ...entriesOf(meant)].map(identityOf));
  const earlier = counterparts(ports, before.ports);
  const news = ports.filter((port) => earlier.has(port) || !known.has(identityOf(port.entry)));
  return withChanges(meant, before, news, originIn(step));
}

function copiedDamage({ step, before }: Transition): Finding {
  const entries = describeAll(entriesOf(before.ports));
  const message = `a replacement copies a value from this list while it is damaged, with ${entries}`;
  return { rule: "copied-damage", message, place: step.place };
}
