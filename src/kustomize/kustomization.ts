import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Json, type JsonMap, listAt, mapAt } from "../base/data.ts";
import { InputError, type Place } from "../base/errors.ts";
import { readSource } from "../manifests/files.ts";

export const KUSTOMIZATION_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** The lists that the private copy rewrites. It goes without the last two, which change no port and cost time. */
const LISTS = [
  "resources",
  "bases",
  "components",
  "generators",
  "patchesStrategicMerge",
  "patches",
  "patchesJson6902",
  "replacements",
  "transformers",
  "validators",
  "buildMetadata",
] as const;

export interface Kustomization {
  name: string;
  entries(...fields: (typeof LISTS)[number][]): { value: Json; place: Place }[];
  /** All other fields. */
  rest: JsonMap;
}

export function kustomizationName(folder: string): string | undefined {
  return KUSTOMIZATION_NAMES.find((name) => existsSync(join(folder, name)));
}

export function readKustomization(folder: string): Kustomization {
  const name = kustomizationName(folder);
  if (!name) throw new InputError("it has no kustomization", { file: folder });
  const file = join(folder, name);
  const [document] = readSource(file, "kustomize").documents;
  const fields = Object.entries(mapAt(document?.data));
  // kustomize reads field names whatever their case.
  const isField = (written: string, field: string): boolean => written.toLowerCase() === field.toLowerCase();
  return {
    name,
    entries: (...wanted) =>
      wanted.flatMap((field) =>
        fields
          .filter(([written]) => isField(written, field))
          .flatMap(([written, list]) =>
            listAt(list).flatMap((value, i) =>
              value === null ? [] : [{ value, place: { file, line: document?.lineOf([written, i]) } }],
            ),
          ),
      ),
    rest: Object.fromEntries(fields.filter(([written]) => !LISTS.some((field) => isField(written, field)))),
  };
}
