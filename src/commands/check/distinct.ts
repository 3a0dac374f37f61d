import type { Finding } from "../../findings/finding.ts";

const identity = (found: Finding): string => JSON.stringify([found.place, found.rule, found.message]);

/** The findings of several inputs as one report. Every overlay of a base finds that base's faults again. */
export function distinct(inputs: Finding[][]): Finding[] {
  if (inputs.length === 1) return inputs.flat();
  const known = inputs.map((findings) => new Set(findings.map(identity)));
  return inputs.flatMap((findings, i) =>
    findings.filter((found) => {
      const key = identity(found);
      if (known.slice(0, i).some((earlier) => earlier.has(key))) return false;
      // Originals are unmatched only if no input has a use for them.
      return found.rule !== "unmatched-originals" || found.resource || known.every((other) => other.has(key));
    }),
  );
}
