/** A name that resolves to nothing, where what it is looked up in is part of the input. */
import { title } from "../base/metadata.ts";
import type { Finding } from "../findings/finding.ts";
import { describeAll } from "../ports/describe.ts";
import { isPlaceholder, nameOf, protocolsOf } from "../ports/entry.ts";
import type { Reference } from "../references/find.ts";
import { entriesIn, type Target } from "../references/targets.ts";

const ANY = "*";

/** Many references ask about the same pods, and get the same array. */
const offers = new WeakMap<Target[], Set<string>>();

/** Each `name/protocol` that the targets have, with ANY for what is not known yet or not asked for. */
function offeredBy(targets: Target[]): Set<string> {
  const open = (value: string): string => (isPlaceholder(value) ? ANY : value);
  const offered =
    offers.get(targets) ??
    new Set(
      targets.flatMap((target) => {
        if (target.partial) return [`${ANY}/`, `${ANY}/${ANY}`];
        return entriesIn(target).flatMap((entry) =>
          ["", ...protocolsOf(entry)].map((protocol) => `${open(nameOf(entry) ?? "")}/${open(protocol)}`),
        );
      }),
    );
  offers.set(targets, offered);
  return offered;
}

export function unresolvedName({ name, protocol, targets, openEnded, path }: Reference): Finding[] {
  const [first] = targets;
  if (!first || openEnded) return [];
  const offered = offeredBy(targets);
  if ([name, ANY].some((one) => (protocol ? [protocol, ANY] : [""]).some((over) => offered.has(`${one}/${over}`))))
    return [];
  const others = targets.length > 1 ? ` or the ${targets.length - 1} other selected` : "";
  const message = `no ${protocol ? `${protocol} ` : ""}port of ${title(first.data)}${others} is named ${name}`;
  const remedy = `Name the port so, or refer to one that it has: ${describeAll(entriesIn(first))}`;
  return [{ rule: "unresolved-name", message, remedy, path }];
}
