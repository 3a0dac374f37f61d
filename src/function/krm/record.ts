/**
 * The format of the `portmend.dev/recorded` annotation. Users keep records in their files, so every version of the
 * format must stay readable.
 */

import * as z from "zod/mini";
import { get, type Json } from "../../base/data.ts";
import { onDemand } from "../../base/memo.ts";
import { only, validate } from "../../base/validate.ts";
import type { Entry } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";

/** The port lists that one run of `record` saved. */
export interface RecordLayer {
  inKustomize: boolean;
  /** Each list's entries, by the list's id. */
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

/**
 * Parses the annotation into one `RecordLayer` for each run of `record`, oldest first. `lists` are the port lists of
 * the resource that has the annotation.
 */
export function parseRecord(value: Json, lists: PortList[], fail: (problem: string) => Error): RecordLayer[] {
  const version = get(value, "version");
  if (typeof version === "number" && version > VERSION) {
    throw fail(`the record has format ${version}, which is from a newer portmend; upgrade portmend`);
  }
  const damaged = (problem: string): Error => fail(`${problem}; remove the annotation and record again`);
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

/**
 * Version 1 identifies a list only by its container's name. If several containers had the same name, version 1 recorded
 * the last container that had ports.
 */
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
