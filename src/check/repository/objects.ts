/** What Flux's and Argo CD's objects have in common. */

import { basename } from "node:path";
import { equal, type Json, type JsonMap, listAt, mapAt, type Path } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import type { Additions, Graph, Reads } from "../../kustomize/load/graph.ts";
import type { Files } from "../../yaml/read/files.ts";
import { Field } from "../../yaml/read/resources.ts";
import { Document, Source } from "../../yaml/read/source.ts";
import type { ApplicationSource, Deployable, Skipped, Stage } from "../render/deployable.ts";

/** A Flux or Argo CD object, as it is deployed. */
export interface GitOpsObject {
  data: JsonMap;
  /** The document that it was read from. */
  origin: Field;
  /** The patches that may have changed it since. */
  patches: Field[];
  /** Where it is told, if no file has it as it is: at the chart's template, or at what names the remote base. */
  home?: Place;
  /** For such a one: Flux's sources that come from the same chart or build. */
  sources?: JsonMap[];
  /** Whether it keeps a `${VARIABLE}` of Flux's whose value the files do not give. */
  lacksVariables?: boolean;
}

/** What an object says of one thing that it deploys. The rest of a Deployable follows from that. */
export type Declaration = Pick<
  Deployable,
  "noun" | "controller" | "apply" | "allowsPartial" | "isRepaired" | "namespace" | "caveat" | "failure"
> & {
  name: string;
  place: Place;
  /** The files of the objects that it refers to. */
  refersTo?: string[];
  source?: Pick<ApplicationSource, "path" | "revision"> & { application: JsonMap; readIn(graph: Graph): Declaration };
} & StagesOrSkipped;

/** One that is skipped may still tell which files are its own. */
export type StagesOrSkipped =
  { folder: string; stages: Stage[] } | { skipped: Skipped; folder?: string; reads?: Reads };

export const OUTSIDE: Skipped = { reason: "outside this repository" };
export const WITH_UNKNOWN_VARIABLE = "with a variable that the files do not give";

export function cannotFollow(mayPatchKustomizations: boolean): Skipped {
  return { reason: "that portmend cannot follow", mayPatch: mayPatchKustomizations ? "**" : undefined };
}

export function placeIn({ origin, home }: GitOpsObject, path: Path = []): Place {
  return home ?? origin.at(...path).place;
}

/** Whether something that is not followed may give a kustomization patches or components. */
export function mayAddSteps(value: Json | undefined): boolean {
  return /patches|components/.test(JSON.stringify(value ?? null));
}

/** What both controllers read in the same way from the mapping at `path`. */
export function additionsOf(
  object: GitOpsObject,
  path: Path,
  folder: string,
  namespaceField: string,
  files: Files,
): Additions {
  const { [namespaceField]: namespace, namePrefix, nameSuffix, ignoreMissingComponents } = mapAt(object.data, ...path);
  const isKept = ({ text = "" }: Field): boolean =>
    ignoreMissingComponents !== true || files.find(folder, text).type !== "missing";
  return {
    fields: { ...(namespace && { namespace }), ...(namePrefix && { namePrefix }), ...(nameSuffix && { nameSuffix }) },
    entries: {
      components: entriesAt(object, [...path, "components"]).filter(isKept),
      patches: entriesAt(object, [...path, "patches"]),
    },
  };
}

/** Each entry of a list, where the user wrote it. */
export function entriesAt(object: GitOpsObject, path: Path): Field[] {
  const { data, origin, patches } = object;
  const own = origin.at(...path);
  return listAt(data, ...path).map((value, i) => {
    const isSame = (field: Field): boolean => equal(field.value, value);
    const written = [own.at(i), ...own.items()].find(isSame) ?? patches.flatMap(fieldsBelow).findLast(isSame);
    return written ?? unwritten(value, placeIn(object, path));
  });
}

/** A value that was put together from what is written at that place. It names no real file, so `--fix` cannot edit it. */
export function unwritten(value: Json, { file, line }: Place): Field {
  const text = JSON.stringify([value]);
  const source = new Source(`${basename(file)} as it is deployed`, text, "kustomize", line ?? 1);
  return new Field(new Document(source, text, (offset) => offset), [0]);
}

function fieldsBelow(field: Field): Field[] {
  const children = [...field.items(), ...Object.keys(mapAt(field.value)).map((key) => field.at(key))];
  return [field, ...children.flatMap(fieldsBelow)];
}
