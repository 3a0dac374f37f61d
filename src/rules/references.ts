import type { Finding } from "../findings/finding.ts";
import type { Rule } from "../findings/rule.ts";
import { isPlaceholder, title } from "../kubernetes/resource.ts";
import { describeAll } from "../ports/describe.ts";
import { nameOf, protocolOf, protocolsOf } from "../ports/entry.ts";
import { answeredOnce, isNumber, type Reference } from "../references/reference.ts";
import { type Backend, entriesIn } from "../references/targets.ts";

export const UNRESOLVED_NAME: Rule = {
  id: "unresolved-name",
  breaksReference: true,
  severity: { check: "warning" },
  meaning: "A reference names no port, and the pods or Service that it means are in the input",
  remedy: "Name the port so, or refer to one that is there",
};

/** A name that resolves to nothing, where what it is looked up in is part of the input. */

/** The ports of the sidecars that Istio, Linkerd and Dapr add once a pod is created. */
const INJECTED = /^(?:http-envoy-prom|linkerd-(?:admin|proxy)|dapr-\w+)$/;

function mayResolveIn(target: Backend, { name, protocol }: Reference): boolean {
  if (target.partial) return true;
  return entriesIn(target).some((entry) => {
    const own = nameOf(entry);
    const fitsName = own === name || isPlaceholder(own);
    const fitsProtocol = !protocol || isPlaceholder(protocolOf(entry)) || protocolsOf(entry).includes(protocol);
    return fitsName && fitsProtocol;
  });
}

const mayResolve = answeredOnce((reference) => {
  const { name, pattern, scope } = reference;
  // A pattern is written to fit ports that may or may not be there.
  if (scope.openEnded || pattern || isNumber(name) || INJECTED.test(name)) return true;
  const resolves = (target: Backend): boolean => mayResolveIn(target, reference);
  return scope.sure.some(resolves) || scope.unsure().some(resolves);
});

export function unresolvedName(reference: Reference): Finding[] {
  const { name, protocol, scope, path } = reference;
  const [first] = scope.sure;
  if (!first || mayResolve(reference)) return [];
  const others = scope.sure.length > 1 ? ` or the ${scope.sure.length - 1} other selected` : "";
  const message = `no ${protocol ? `${protocol} ` : ""}port of ${title(first.data)}${others} is named ${name}`;
  const remedy = `Name the port so, or refer to one that it has: ${describeAll(entriesIn(first))}`;
  return [{ rule: UNRESOLVED_NAME, message, remedy, path }];
}
