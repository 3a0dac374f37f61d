/** The names that each set of aliases may still keep. Sets that one reference reaches must keep the same. */
import type { Aliases } from "./demands.ts";

interface Tie {
  members: Aliases[];
  names: string[];
  /** What last ruled a name out. */
  cause?: string;
}

export class Ties {
  readonly #ties = new Map<Aliases, Tie>();

  namesFor(aliases: Aliases): string[] {
    return this.#tieOf(aliases).names;
  }

  /** Ties these together, on the allowed names. Where that leaves none, it changes nothing and returns the causes. */
  narrow(reached: Aliases[], allowed: string[], cause: string): string | undefined {
    const tied = [...new Set(reached.map((aliases) => this.#tieOf(aliases)))];
    const [tie, ...others] = tied;
    if (!tie) return undefined;
    const earlier = tied.find((one) => one.cause)?.cause;
    const names = tie.names.filter((name) => allowed.includes(name) && others.every((one) => one.names.includes(name)));
    if (names.length === 0) return earlier ? `${earlier}; ${cause}` : cause;

    const isNarrower = tied.every((one) => names.length < one.names.length);
    tie.cause = isNarrower ? cause : earlier;
    tie.names = names;
    for (const member of others.flatMap(({ members }) => members)) {
      tie.members.push(member);
      this.#ties.set(member, tie);
    }
    return undefined;
  }

  #tieOf(aliases: Aliases): Tie {
    const tie = this.#ties.get(aliases) ?? { members: [aliases], names: aliases.names };
    this.#ties.set(aliases, tie);
    return tie;
  }
}
