import type { Port } from "./port.ts";

/** A list under repair. `ports` are private copies, changed in place so that `pairs` follows them. */
export interface Work {
  ports: Port[];
  originals: Port[];
  /** Each port's original. */
  pairs: Map<Port, Port>;
}

/** The originals that no port is. */
export function missing({ originals, pairs }: Work): Port[] {
  const paired = new Set(pairs.values());
  return originals.filter((original) => !paired.has(original));
}
