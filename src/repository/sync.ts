/** A sync is what a Flux Kustomization, or one source of an Argo CD Application, deploys. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { equal, get, type JsonMap, listAt, mapAt, type Path } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import type { Amendment } from "../krm/amendment.ts";
import { Field } from "../manifests/field.ts";
import { Source } from "../manifests/source.ts";
import type { Artifacts } from "./flux-sources.ts";
import type { Repository } from "./repository.ts";

export interface Sync {
  controller: "Flux" | "Argo CD";
  name: string;
  /** Of the object. */
  place: Place;
  isServerSide: boolean;
  recipe: Recipe;
}

/** How to come by the manifests of a folder. For a source outside the repository, that is the root. */
export type Recipe = { folder: string } & (
  | { type: "kustomization"; amendment?: Amendment }
  | { type: "chart"; release?: Release }
  | { type: "manifests"; files: string[] }
  | { type: "elsewhere" }
  | { type: "plugin" }
);

export type RecipeOf<Type extends Recipe["type"]> = Extract<Recipe, { type: Type }>;

export interface Release {
  name: string;
  namespace: string | undefined;
  valueFiles: string[];
  /** The text of one more file, which wins over those. */
  values: string;
  /** Helm's own, such as `--set`. */
  flags: string[];
}

/** A Flux or Argo CD object, as it is deployed. */
export interface SyncObject {
  data: JsonMap;
  /** The document that it was read from. */
  origin: Field;
  /** The patches that may have changed it since. */
  patches: Field[];
}

export interface Surroundings {
  repository: Repository;
  hasKustomization(folder: string): boolean;
  artifactsOf: Artifacts;
}

/** What both controllers read in the same way from the mapping at `path`. */
export function amendmentOf(object: SyncObject, path: Path, folder: string, namespaceField: string): Amendment {
  const { [namespaceField]: namespace, namePrefix, nameSuffix } = mapAt(object.data, ...path);
  const mayBeMissing = get(object.data, ...path, "ignoreMissingComponents") === true;
  const components = entriesAt(object, [...path, "components"]);
  return {
    fields: { ...(namespace && { namespace }), ...(namePrefix && { namePrefix }), ...(nameSuffix && { nameSuffix }) },
    patches: entriesAt(object, [...path, "patches"]),
    components: components.filter(({ text = "" }) => !mayBeMissing || existsSync(join(folder, text))),
  };
}

/** Each entry where the user wrote it. One that only the build put together is told at the object's list. */
function entriesAt({ data, origin, patches }: SyncObject, path: Path): Field[] {
  const own = origin.at(...path);
  return listAt(data, ...path).flatMap((value) => {
    const isSame = (field: Field): boolean => equal(field.value, value);
    const written = own.items().find(isSame) ?? patches.flatMap(fieldsBelow).findLast(isSame);
    if (written) return [written];
    const { file, line } = own.place;
    return new Source(file, JSON.stringify(value), "kustomize", line).documents.map((piece) => new Field(piece));
  });
}

function fieldsBelow(field: Field): Field[] {
  const children = [...field.items(), ...Object.keys(mapAt(field.value)).map((key) => field.at(key))];
  return [field, ...children.flatMap(fieldsBelow)];
}
