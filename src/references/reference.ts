/** A place that names a port. */
import type { Path } from "../base/data.ts";
import { type Memory, memory } from "../base/memory.ts";
import type { Scope } from "./targets.ts";

export interface Reference {
  path: Path;
  /** As written: a name, a pattern or a number. */
  name: string;
  scope: Scope;
  /** Set where the name resolves only within a protocol. */
  protocol?: string | undefined;
  /** Set where `name` stands for any name that passes this test. */
  pattern?: ((name: string) => boolean) | undefined;
  /** Of several ports with the name in one pod it means the first, as a Service does. Others mean them all. */
  firstOnly?: boolean;
  /** Why it cannot be rewritten, if it cannot. */
  fixed?: string | undefined;
}

export function isNumber(name: string): boolean {
  return /^\d+$/.test(name);
}

/** The words of a text that could be port names, which those of a URL or a path are not. */
export function namesIn(text: string): string[] {
  return text.match(/(?<![\w./-])[a-z\d][a-z\d-]*(?![\w.-]|:\/)/g) ?? [];
}

/** A regular expression matches a whole name, as in Prometheus. Any name that it spells out counts too. */
export function asPattern(text: string): (name: string) => boolean {
  const spelt = namesIn(text);
  try {
    const expression = text.replace(/^\(\?i\)/, "");
    const whole = new RegExp(`^(?:${expression})$`, expression === text ? "" : "i");
    return (name) => spelt.includes(name) || whole.test(name);
  } catch {
    // Go's syntax has a little more than JavaScript's.
    return (name) => spelt.includes(name);
  }
}

/** Many references ask the same of one scope, whose pods are then gone through once. */
export function answeredOnce<Answer>(answer: (reference: Reference) => Answer): (reference: Reference) => Answer {
  const memories = new WeakMap<Scope, Memory<Answer>>();
  return (reference) => {
    const { scope, name, protocol = "", pattern, firstOnly = false, fixed = "" } = reference;
    if (pattern) return answer(reference);
    const remembered = memories.get(scope) ?? memory<Answer>();
    memories.set(scope, remembered);
    return remembered([name, protocol, firstOnly, fixed], () => answer(reference));
  };
}
