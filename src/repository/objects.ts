/** What Flux's and Argo CD's objects have in common. */

import { equal, type JsonMap, listAt, mapAt, type Path } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import type { Additions } from "../kustomize/load/graph.ts";
import type { Deployable, Skipped, Stage } from "../render/deployable.ts";
import type { Files } from "../yaml/read/files.ts";
import { Field } from "../yaml/read/resources.ts";
import { Source } from "../yaml/read/source.ts";

/** A Flux or Argo CD object, as it is deployed. */
export interface GitOpsObject {
  data: JsonMap;
  /** The document that it was read from. */
  origin: Field;
  /** The patches that may have changed it since. */
  patches: Field[];
}

/** What an object says of one thing that it deploys. The rest of a Deployable follows from that. */
export type Declaration = Pick<Deployable, "noun" | "controller" | "apply" | "caveat"> & {
  name: string;
  place: Place;
} & ({ folder: string; stages: Stage[] } | { skipped: Skipped });

export const OUTSIDE: Skipped = { reason: "outside this repository" };

/** What both controllers read in the same way from the mapping at `path`. `lists` are those that they append. */
export function additionsOf(
  object: GitOpsObject,
  path: Path,
  folder: string,
  { namespaceField, lists }: { namespaceField: string; lists: string[] },
  files: Files,
): Additions {
  const { [namespaceField]: namespace, namePrefix, nameSuffix, ignoreMissingComponents } = mapAt(object.data, ...path);
  const isKept = (list: string, { text = "" }: Field): boolean =>
    list !== "components" || ignoreMissingComponents !== true || files.find(folder, text).type !== "missing";
  return {
    fields: { ...(namespace && { namespace }), ...(namePrefix && { namePrefix }), ...(nameSuffix && { nameSuffix }) },
    entries: Object.fromEntries(
      lists.map((list) => [list, entriesAt(object, [...path, list]).filter((entry) => isKept(list, entry))]),
    ),
  };
}

/** Each entry where the user wrote it. One that only the build put together is told at the object's list. */
function entriesAt({ data, origin, patches }: GitOpsObject, path: Path): Field[] {
  const own = origin.at(...path);
  return listAt(data, ...path).flatMap((value) => {
    const isSame = (field: Field): boolean => equal(field.value, value);
    const written = own.items().find(isSame) ?? patches.flatMap(fieldsBelow).findLast(isSame);
    if (written) return [written];
    const { file, line } = own.place;
    return new Source(file, JSON.stringify(value), "kustomize", line).documents.map((document) => new Field(document));
  });
}

function fieldsBelow(field: Field): Field[] {
  const children = [...field.items(), ...Object.keys(mapAt(field.value)).map((key) => field.at(key))];
  return [field, ...children.flatMap(fieldsBelow)];
}
