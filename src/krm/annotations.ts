/** The `portmend.dev/*` annotations. Users store them, so their formats only ever grow. */
import * as z from "zod/mini";
import { get, isMap, type Json, listAt, mapAt, type Path } from "../base/data.ts";
import { InputError, messageOf } from "../base/errors.ts";
import { annotation, title } from "../base/metadata.ts";
import { onDemand, only, validate } from "../base/validate.ts";
import { type Change, placeOf, type Resource } from "../manifests/resources.ts";
import { Source } from "../manifests/source.ts";
import type { Entry } from "../ports/entry.ts";
import { isService } from "../ports/locate.ts";
import { portSchemas } from "./schema.ts";

export const PREFIX = "portmend.dev/";
export const PORTS = `${PREFIX}ports`;
export const RECORDED = `${PREFIX}recorded`;
const REMOVED = `${PREFIX}removed`;
const IGNORE = `${PREFIX}ignore`;
const ANNOTATIONS: Path = ["metadata", "annotations"];

/** Lists by container name. A Service's list has none. */
export type Lists = Map<string | undefined, Entry[]>;

/** What one run of `record` noted. */
export interface Layer {
  inKustomize: boolean;
  lists: Lists;
}

export interface Annotations {
  written: Lists;
  /** Oldest first. */
  layers: Layer[];
  marks: Set<string>;
}

const NONE: Annotations = { written: new Map(), layers: [], marks: new Set() };

const RECORD_VERSION = 1;
const recordFormat = onDemand(() =>
  only({
    version: z.literal(RECORD_VERSION),
    layers: z.array(
      only({
        inKustomize: z.boolean(),
        lists: z.array(only({ container: z.optional(z.string()), ports: z.array(z.record(z.string(), z.json())) })),
      }),
    ),
  }),
);

function malformed(resource: Resource, name: string, problem: string): InputError {
  return new InputError(
    `${title(resource.data)}: annotation ${name}: ${problem}`,
    placeOf(resource, [...ANNOTATIONS, name]),
  );
}

export function isIgnored(resource: Resource): boolean {
  const value = String(annotation(resource.data, IGNORE) ?? false)
    .trim()
    .toLowerCase();
  if (value !== "true" && value !== "false") throw malformed(resource, IGNORE, 'it must be "true" or "false"');
  return value === "true";
}

export function readAnnotations(resource: Resource): Annotations {
  const names = Object.keys(mapAt(resource.data, ...ANNOTATIONS)).filter((name) => name.startsWith(PREFIX));
  if (names.length === 0) return NONE;
  const known = [PORTS, RECORDED, REMOVED, IGNORE];
  // A misspelt `removed` would reopen a port, so an unknown name is not passed over.
  const unknown = names.find((name) => !known.includes(name));
  if (unknown) throw malformed(resource, unknown, `this version of portmend knows only ${known.join(", ")}`);
  return { written: readWritten(resource), layers: readLayers(resource), marks: readMarks(resource) };
}

/** The data in an annotation that holds YAML or JSON. */
function embedded(resource: Resource, name: string): Json | undefined {
  const text = annotation(resource.data, name) ?? "";
  if (typeof text !== "string") throw malformed(resource, name, "it must be text; put | after its colon");
  try {
    return new Source("its line", text).documents[0]?.data;
  } catch (error) {
    throw malformed(resource, name, messageOf(error).replace("line:", "line "));
  }
}

function readWritten(resource: Resource): Lists {
  const value = embedded(resource, PORTS);
  if (value === undefined) return new Map();
  const fail = (problem: string): Error => malformed(resource, PORTS, problem);
  if (isService(resource.data)) {
    validate(portSchemas().service, value, fail);
    return new Map([[undefined, listAt(value).filter(isMap)]]);
  }
  if (!isMap(value)) throw fail("it must map each container's name to its list of ports");
  validate(z.record(z.string(), portSchemas().container), value, fail);
  return new Map(Object.entries(value).map(([container, entries]) => [container, listAt(entries).filter(isMap)]));
}

function readLayers(resource: Resource): Layer[] {
  const value = embedded(resource, RECORDED);
  if (value === undefined) return [];
  const version = get(value, "version");
  if (typeof version === "number" && version > RECORD_VERSION) {
    throw malformed(resource, RECORDED, `its format ${version} is from a newer portmend; upgrade this one`);
  }
  const fail = (problem: string): Error => malformed(resource, RECORDED, `${problem}; remove it and record again`);
  return validate(recordFormat(), value, fail).layers.map(({ inKustomize, lists }) => ({
    inKustomize,
    lists: new Map(lists.map(({ container, ports }) => [container, ports])),
  }));
}

function readMarks(resource: Resource): Set<string> {
  const value = annotation(resource.data, REMOVED) ?? "";
  if (typeof value === "object") throw malformed(resource, REMOVED, "it must be text, such as 53/UDP, metrics");
  const marks = String(value)
    .split(/[,\n]/)
    .map((mark) => mark.trim())
    .filter(Boolean);
  const odd = marks.find((mark) => !/^(?:[a-z\d-]+|(?:\d+|\$[{(]\w+[)}])\/(?:TCP|UDP|SCTP))$/i.test(mark));
  if (odd)
    throw malformed(resource, REMOVED, `${JSON.stringify(odd)} is neither a key, such as 53/UDP, nor a port name`);
  return new Set(
    marks.map((mark) => (mark.includes("/") ? mark.replace(/\w+$/, (p) => p.toUpperCase()) : mark.toLowerCase())),
  );
}

export function formatRecord(layers: Layer[]): string {
  const record: z.input<ReturnType<typeof recordFormat>> = {
    version: RECORD_VERSION,
    layers: layers.map(({ inKustomize, lists }) => ({
      inKustomize,
      lists: Array.from(lists, ([container, ports]) => ({ container, ports })),
    })),
  };
  return JSON.stringify(record);
}

export function setRecord(resource: Resource, text: string): Change {
  return { resource, path: [...ANNOTATIONS, RECORDED], value: text };
}

export function removeRecord(resource: Resource): Change[] {
  const names = Object.keys(mapAt(resource.data, ...ANNOTATIONS));
  if (!names.includes(RECORDED)) return [];
  return [{ resource, path: names.length === 1 ? ANNOTATIONS : [...ANNOTATIONS, RECORDED], value: undefined }];
}
