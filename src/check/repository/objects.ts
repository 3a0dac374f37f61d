/** The types and helpers that the readers of Flux's and Argo CD's objects share. */

import { basename } from "node:path";
import { equal, type Json, type JsonMap, listAt, mapAt, type Path } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import type { Additions, Graph, Reads } from "../../kustomize/load/graph.ts";
import type { Files } from "../../yaml/read/files.ts";
import { Field } from "../../yaml/read/resources.ts";
import { Document, Source } from "../../yaml/read/source.ts";
import type { ApplicationSource, Deployable, Skipped, Stage } from "../render/deployable.ts";

/** A Flux or Argo CD object as it reaches the cluster, after any patches. */
export interface GitOpsObject {
  data: JsonMap;
  /** The YAML document that the object was read from. */
  origin: Field;
  /** The patches that may have changed the object after it was read from `origin`. */
  patches: Field[];
  /**
   * The place to report, for an object that is written in no manifest of the repository: the chart's template, or the
   * file that lists the remote base.
   */
  home?: Place;
  /** Set together with `home`: the Flux sources that the same chart or build renders. */
  sources?: JsonMap[];
  /** Whether the object uses a Flux `${VARIABLE}` whose value portmend cannot find in the repository. */
  lacksVariables?: boolean;
}

/** One thing that a Flux or Argo CD object deploys. gitops.ts completes each declaration to a `Deployable`. */
export type Declaration = Pick<
  Deployable,
  "noun" | "controller" | "apply" | "allowsPartial" | "isRepaired" | "namespace" | "caveat" | "failure"
> & {
  name: string;
  place: Place;
  /** The files that hold the objects which a HelmRelease refers to, such as its chart source and ConfigMaps. */
  refersTo?: string[];
  source?: Pick<ApplicationSource, "path" | "revision"> & { application: JsonMap; readIn(graph: Graph): Declaration };
} & StagesOrSkipped;

/** A skipped declaration may still have a `folder` and `reads`, so that its files are not taken for unused. */
export type StagesOrSkipped =
  { folder: string; stages: Stage[] } | { skipped: Skipped; folder?: string; reads?: Reads };

export const OUTSIDE: Skipped = { reason: "whose files are outside this repository" };
export const WITH_UNKNOWN_VARIABLE = "with a Flux variable whose value is unknown";

/** The reason for skipping what a tool other than Flux or Argo CD deploys, such as a helmfile or k3s's HelmChart. */
export function cannotFollow(mayPatchKustomizations: boolean): Skipped {
  return { reason: "that portmend cannot render", mayPatch: mayPatchKustomizations ? "**" : undefined };
}

export function placeIn({ origin, home }: GitOpsObject, path: Path = []): Place {
  return home ?? origin.at(...path).place;
}

/** Guesses from the text alone whether a value adds patches or components to a kustomization. */
export function mayAddSteps(value: Json | undefined): boolean {
  return /patches|components/.test(JSON.stringify(value ?? null));
}

/**
 * What Flux and Argo CD both add to a kustomization, read from the mapping at `path`: a namespace, a name prefix and
 * suffix, components and patches.
 */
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

/**
 * The entries of the list at `path`, each with the place where the user wrote it: in the object or in a patch of it.
 */
export function entriesAt(object: GitOpsObject, path: Path): Field[] {
  const { data, origin, patches } = object;
  const list = origin.at(...path);
  return listAt(data, ...path).map((value, i) => {
    const isSame = (field: Field): boolean => equal(field.value, value);
    const written = [list.at(i), ...list.items()].find(isSame) ?? patches.flatMap(fieldsBelow).findLast(isSame);
    return written ?? unwritten(value, placeIn(object, path));
  });
}

/**
 * Wraps a value that is written in no file, such as a patch after Flux has substituted its variables. The field is
 * reported near the given place, but its source is no real file, so `--fix` cannot edit the value.
 */
export function unwritten(value: Json, { file, line }: Place): Field {
  const text = JSON.stringify([value]);
  const source = new Source(`${basename(file)} (as deployed)`, text, "kustomize", line ?? 1);
  return new Field(new Document(source, text, (offset) => offset), [0]);
}

function fieldsBelow(field: Field): Field[] {
  const children = [...field.items(), ...Object.keys(mapAt(field.value)).map((key) => field.at(key))];
  return [field, ...children.flatMap(fieldsBelow)];
}
