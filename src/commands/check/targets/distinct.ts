/** Joins the findings of all targets into one list that says each thing once. */
import { groupBy } from "../../../base/data.ts";
import type { Finding } from "../../../findings/finding.ts";

const identity = ({ place, rule, message }: Finding): string => JSON.stringify([place, rule, message]);
const lineOf = ({ place }: Finding): string => JSON.stringify(place);

/** Every overlay of a base finds that base's faults again. The first tells it, unless it weighs more in another. */
export function distinct(inputs: Finding[][]): Finding[] {
  const all = inputs.flatMap((findings, input) => findings.map((finding) => ({ finding, input })));
  const lost = new Set(
    inputs
      .flat()
      .filter(({ rule }) => rule === "lost-port")
      .map(lineOf),
  );
  return [...groupBy(all, ({ finding }) => identity(finding)).values()]
    .flatMap((same) => {
      const { finding, input } = same.find((one) => one.finding.circumstance === "serverSide") ?? same[0];
      // Originals are unmatched only if no input has a use for them.
      const isUsed = finding.rule === "unmatched-originals" && !finding.resource && same.length < inputs.length;
      return isUsed ? [] : same.filter((one) => one.input === input).map((one) => one.finding);
    })
    .filter((finding) => finding.rule !== "fragile-twin" || !lost.has(lineOf(finding)));
}
