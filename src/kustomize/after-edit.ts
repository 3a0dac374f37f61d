import { rebased, withChanges } from "../merges/carry.ts";
import { describe } from "../ports/describe.ts";
import { withFieldsOf } from "../ports/entry.ts";
import { counterparts, sameList } from "../ports/match.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf } from "../ports/port.ts";
import { isPosition, selects } from "./address.ts";
import { carried, letStand, type Passage, type Replay } from "./passage.ts";
import type { Address } from "./steps.ts";

/** A JSON patch or a replacement, with the addresses that it has below the list. */
export function afterEdit(passage: Passage, state: Replay, addresses: Address[]): Port[] {
  const { step, before, after } = passage;
  if (sameList(state.meant, before.ports) || addresses.some((address) => address.length === 0))
    return rebased(after, state.meant, { type: "patch", step: step.id });
  const meant = carried(passage, state);
  if (addresses.some(([entry]) => isPosition(entry))) {
    return letStand(passage, state, meant, "this addresses an entry by position, after a merge that went wrong");
  }
  if (step.type !== "replace") return meant;
  // A selector picks among kustomize's entries, and would have picked the ones that are missing there too.
  const replaced =
    before.ports.length === after.length ? withReplacements(state.meant, before.ports, after, addresses) : undefined;
  return replaced ?? letStand(passage, state, meant, "this replacement met a list that a merge had damaged");
}

/** Undefined when the replacement left no value to go by. */
function withReplacements(meant: Port[], before: Port[], after: Port[], addresses: Address[]): Port[] | undefined {
  const actual = counterparts(meant, before);
  const result: Port[] = [];
  for (const port of meant) {
    let { entry } = port;
    for (const [selector = "", field] of addresses.filter(([first = ""]) => selects(first, port.entry))) {
      const picked = before.filter((one) => selects(selector, one.entry));
      const model = picked.find((one) => one === actual.get(port)) ?? picked[0];
      const source = model && after[before.indexOf(model)]?.entry;
      if (!source || field === undefined) return undefined;
      entry = withFieldsOf(entry, source, [field]);
    }
    result.push({ ...port, entry });
  }
  return result;
}

/** The function in the tree has not seen the patches, so an entry that it brings back is already known better here. */
export function afterPortmend(passage: Passage, { meant, seen }: Replay): Port[] {
  const { step, before, after } = passage;
  const known = new Set([...seen, ...entriesOf(meant)].map(describe));
  const earlier = counterparts(after, before.ports);
  const fresh = after.filter((port) => earlier.has(port) || !known.has(describe(port.entry)));
  return withChanges(meant, before, fresh, { type: "patch", step: step.id });
}
