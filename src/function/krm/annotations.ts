/**
 * Reads and writes the `portmend.dev/*` annotations. Users keep these annotations in their files, so a format may be
 * extended, but must never change incompatibly.
 */

import * as z from "zod/mini";
import { isMap, type Json, type JsonMap, listAt, mapAt, type Path } from "../../base/data.ts";
import { InputError, messageOf } from "../../base/errors.ts";
import { validate } from "../../base/validate.ts";
import { isService } from "../../kubernetes/kinds.ts";
import { annotation, title } from "../../kubernetes/resource.ts";
import type { Edit } from "../../yaml/edit/splices.ts";
import { placeOf, type Resource } from "../../yaml/read/resources.ts";
import { Source } from "../../yaml/read/source.ts";
import type { Entry } from "../ports/entry.ts";
import type { PortList } from "../ports/lists.ts";
import { parseRecord, type RecordLayer } from "./record.ts";
import { portSchemas } from "./schema.ts";

export const PREFIX = "portmend.dev/";
export const PORTS = `${PREFIX}ports`;
export const RECORDED = `${PREFIX}recorded`;
const REMOVED = `${PREFIX}removed`;
const IGNORE = `${PREFIX}ignore`;
const SKIP = `${PREFIX}skip`;
const ANNOTATIONS: Path = ["metadata", "annotations"];

export interface Annotations {
  /** The originals in `portmend.dev/ports`, by container name. For a Service, `container` is undefined. */
  written: { container: string | undefined; entries: Entry[] }[];
  /** The port lists in `portmend.dev/recorded`: one item for each run of `record`, oldest first. */
  recorded: RecordLayer[];
  /** The ports that `portmend.dev/removed` lists, as `53/UDP`, a name or a number. These ports must not be restored. */
  removed: Set<string>;
}

const NONE: Annotations = { written: [], recorded: [], removed: new Set() };

function malformed(resource: Resource, name: string, problem: string): InputError {
  return new InputError(
    `${title(resource.data)}: annotation ${name}: ${problem}`,
    placeOf(resource, [...ANNOTATIONS, name]),
  );
}

/** The value of `portmend.dev/ignore` in lower case, not yet validated. "false" if the annotation is absent. */
export function ignoreValueOf(data: JsonMap): string {
  return String(annotation(data, IGNORE) ?? false)
    .trim()
    .toLowerCase();
}

export function isIgnored(resource: Resource): boolean {
  const value = ignoreValueOf(resource.data);
  if (value !== "true" && value !== "false") throw malformed(resource, IGNORE, 'the value must be "true" or "false"');
  return value === "true";
}

export function readAnnotations(resource: Resource, lists: PortList[]): Annotations {
  const names = Object.keys(mapAt(resource.data, ...ANNOTATIONS)).filter((name) => name.startsWith(PREFIX));
  if (names.length === 0) return NONE;
  const known = [PORTS, RECORDED, REMOVED, IGNORE, SKIP];
  // A misspelt `removed` would reopen a port, so an unknown annotation is an error.
  const unknown = names.find((name) => !known.includes(name));
  if (unknown) throw malformed(resource, unknown, `this version of portmend knows only ${known.join(", ")}`);
  return { written: readWritten(resource), recorded: readRecord(resource, lists), removed: readRemoved(resource) };
}

/** The data in an annotation that holds YAML or JSON. */
function embedded(resource: Resource, name: string): Json | undefined {
  const text = annotation(resource.data, name) ?? "";
  if (typeof text !== "string")
    throw malformed(resource, name, "the value must be text; put | after the annotation's colon");
  try {
    return new Source("its line", text, "kustomize").documents[0]?.data;
  } catch (error) {
    throw malformed(resource, name, messageOf(error).replace("line:", "line "));
  }
}

function readWritten(resource: Resource): Annotations["written"] {
  const value = embedded(resource, PORTS);
  if (value === undefined) return [];
  const fail = (problem: string): Error => malformed(resource, PORTS, problem);
  if (isService(resource.data)) {
    validate(portSchemas().service, value, fail);
    return [{ container: undefined, entries: listAt(value).filter(isMap) }];
  }
  if (!isMap(value)) throw fail("the value must map each container's name to its list of ports");
  validate(z.record(z.string(), portSchemas().container), value, fail);
  return Object.entries(value).map(([container, list]) => ({ container, entries: listAt(list).filter(isMap) }));
}

function readRecord(resource: Resource, lists: PortList[]): RecordLayer[] {
  const value = embedded(resource, RECORDED);
  return value === undefined ? [] : parseRecord(value, lists, (problem) => malformed(resource, RECORDED, problem));
}

function commaSeparated(resource: Resource, name: string, example: string): string[] {
  const value = annotation(resource.data, name) ?? "";
  if (typeof value === "object") throw malformed(resource, name, `the value must be text, such as ${example}`);
  const words = String(value).split(/[,\n]/);
  return words.map((word) => word.trim()).filter(Boolean);
}

const NAME_OR_KEY = /^(?:[a-z\d-]+|(?:\d+|\$[{(]\w+[)}])\/(?:TCP|UDP|SCTP))$/i;

function readRemoved(resource: Resource): Set<string> {
  const words = commaSeparated(resource, REMOVED, "53/UDP, metrics").map((word) => {
    if (!NAME_OR_KEY.test(word)) {
      const problem = `${JSON.stringify(word)} is neither a number and protocol, such as 53/UDP, nor a port name`;
      throw malformed(resource, REMOVED, problem);
    }
    const [numberOrName = "", protocol] = word.split("/");
    return protocol ? `${numberOrName}/${protocol.toUpperCase()}` : word.toLowerCase();
  });
  return new Set(words);
}

/**
 * The rule ids that `portmend.dev/skip` lists. Only `check` reads this annotation, so a misspelt id never fails a
 * deploy.
 */
export function skippedRules(resource: Resource, ruleIds: string[]): string[] {
  return commaSeparated(resource, SKIP, "alias, shared-name").map((word) => {
    if (!ruleIds.includes(word)) throw malformed(resource, SKIP, `${JSON.stringify(word)} is not the id of a rule`);
    return word;
  });
}

export function setRecord(resource: Resource, text: string): Edit {
  return { resource, path: [...ANNOTATIONS, RECORDED], value: text };
}

export function removeRecord(resource: Resource): Edit[] {
  const names = Object.keys(mapAt(resource.data, ...ANNOTATIONS));
  if (!names.includes(RECORDED)) return [];
  return [{ resource, path: names.length === 1 ? ANNOTATIONS : [...ANNOTATIONS, RECORDED], value: undefined }];
}
