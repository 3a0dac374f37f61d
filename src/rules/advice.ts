/** Lists that are valid, but that patch tools will get wrong. */
import { repeats } from "../base/data.ts";
import type { Note } from "../findings/catalogue.ts";
import { settled } from "../ports/conflicts.ts";
import { describeAll, entriesOf, numberOf, type Port, pathOf, statesProtocol } from "../ports/entry.ts";

type Advice = (ports: Port[]) => Note[];

const implicitProtocol: Advice = (ports) => {
  const bare = ports.filter(({ entry }) => !statesProtocol(entry));
  const remedy = "Run portmend last, after all patches, to spell it out";
  return bare.slice(0, 1).map((first) => ({
    rule: "implicit-protocol",
    message: `no protocol is stated for ${describeAll(entriesOf(bare))}`,
    remedy,
    path: pathOf(first),
  }));
};

const sharedNumber: Advice = (ports) =>
  repeats(ports, ({ entry }) => settled(numberOf(entry))).map((group) => ({
    rule: "shared-number",
    message: `${describeAll(entriesOf(group))} share a number, so client-side apply corrupts later changes to them`,
    remedy: "Deploy with `kubectl apply --server-side`",
    path: pathOf(group[0]),
  }));

export const ADVICE: Advice[] = [implicitProtocol, sharedNumber];
