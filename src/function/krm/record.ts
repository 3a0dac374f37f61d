/** The format of the `portmend.dev/recorded` annotation. Users store it, so every version stays readable. */

import * as z from "zod/mini";
import { get, type Json } from "../../base/data.ts";
import { onDemand } from "../../base/memo.ts";
import { only, validate } from "../../base/validate.ts";
import type { Entry } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";

/** What one run of `record` noted. */
export interface RecordLayer {
  inKustomize: boolean;
  /** By list id. */
  lists: Map<string, Entry[]>;
}

const VERSION = 2;

const formats = onDemand(() => {
  const ports = z.array(z.record(z.string(), z.json()));
  const format = <Lists extends z.ZodMiniType>(version: number, lists: Lists) =>
    only({ version: z.literal(version), layers: z.array(only({ inKustomize: z.boolean(), lists })) });
  return {
    1: format(1, z.array(only({ container: z.optional(z.string()), ports }))),
    2: format(2, z.record(z.string(), ports)),
  };
});

/** The layers, oldest first. `lists` are the resource's own. */
export function parseRecord(value: Json, lists: PortList[], fail: (problem: string) => Error): RecordLayer[] {
  const version = get(value, "version");
  if (typeof version === "number" && version > VERSION) {
    throw fail(`its format ${version} is from a newer portmend; upgrade this one`);
  }
  const damaged = (problem: string): Error => fail(`${problem}; remove it and record again`);
  if (version === 1) {
    return validate(formats()[1], value, damaged).layers.map((layer) => ({
      inKustomize: layer.inKustomize,
      lists: new Map(
        layer.lists.flatMap(({ container, ports }) => idInVersion1(container, lists).map((id) => [id, ports])),
      ),
    }));
  }
  return validate(formats()[2], value, damaged).layers.map((layer) => ({
    inKustomize: layer.inKustomize,
    lists: new Map(Object.entries(layer.lists)),
  }));
}

/** Version 1 knows a list by its container alone. Of several with one name, it noted the last that had ports. */
function idInVersion1(container: string | undefined, lists: PortList[]): string[] {
  const namesakes = lists.filter((list) => list.container === container);
  const list = namesakes.findLast(({ ports }) => ports.length > 0) ?? namesakes.at(-1);
  return list ? [list.id] : [];
}

export function formatRecord(layers: RecordLayer[]): string {
  return JSON.stringify({
    version: VERSION,
    layers: layers.map(({ inKustomize, lists }) => ({ inKustomize, lists: Object.fromEntries(lists) })),
  });
}
