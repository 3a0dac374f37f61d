/** Lists that are valid, but that patch tools will get wrong. */
import { repeats } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { known } from "../ports/conflicts.ts";
import { describeAll } from "../ports/describe.ts";
import { numberOf, statesProtocol } from "../ports/entry.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf, pathOf } from "../ports/port.ts";

type Advice = (ports: Port[]) => Finding[];

const implicitProtocol: Advice = (ports) => {
  const bare = ports.filter(({ entry }) => !statesProtocol(entry));
  return bare.slice(0, 1).map((first) => ({
    rule: "implicit-protocol",
    message: `no protocol is stated for ${describeAll(entriesOf(bare))}`,
    path: pathOf(first),
  }));
};

const sharedNumber: Advice = (ports) =>
  repeats(ports, ({ entry }) => known(numberOf(entry))).map((group) => ({
    rule: "shared-number",
    message: `${describeAll(entriesOf(group))} share a number, so client-side apply corrupts later changes to them`,
    path: pathOf(group[0]),
  }));

export const ADVICE: Advice[] = [implicitProtocol, sharedNumber];
