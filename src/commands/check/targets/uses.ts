/** What a recipe reads, told from the repository's files alone: nothing is fetched, and a broken tree is no obstacle. */
import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { mapAt } from "../../../base/data.ts";
import { withAncestors } from "../../../base/paths.ts";
import type { Files } from "../../../kustomize/files.ts";
import {
  CHART_HOME,
  isComponent,
  isInline,
  kustomizationFiles,
  namedPaths,
  readKustomization,
} from "../../../kustomize/kustomization.ts";
import { homeOf } from "../../../kustomize/places.ts";
import { rendersCharts } from "../../../kustomize/tree.ts";
import { Field, resourceFields } from "../../../manifests/field.ts";
import { entriesIn } from "../../../repository/contents.ts";
import { type Repository, realPathIn } from "../../../repository/repository.ts";
import type { Recipe } from "../../../repository/sync.ts";
import { attempt } from "./failure.ts";

/** Real paths, or those that a missing file would have. */
export interface Uses {
  /** The folders of its kustomizations, its own too. */
  layers: Set<string>;
  /** The files that it deploys. */
  manifests: Set<string>;
  /** The kustomization files, patches, configs and folders of charts. */
  others: Set<string>;
  /** The files that hold its Flux or Argo CD object, and what that adds. */
  objects: Set<string>;
}

/** What one kustomization names itself. */
interface Named {
  isComponent: boolean;
  members: string[];
  others: string[];
}

export function usesOfFiles(manifests: string[]): Uses {
  return { layers: new Set(), manifests: new Set(manifests), others: new Set(), objects: new Set() };
}

/** Whether it reads one of these paths, or a folder that holds one. */
export function usesAny({ manifests, others, objects }: Uses, paths: Set<string>): boolean {
  return [...paths].some(
    (path) => manifests.has(path) || objects.has(path) || withAncestors(path).some((one) => others.has(one)),
  );
}

export class UsesIndex {
  readonly #named = new Map<string, Named>();
  readonly #repository: Repository;
  readonly #files: () => Files;

  constructor(repository: Repository, files: () => Files) {
    this.#repository = repository;
    this.#files = files;
  }

  isComponent(folder: string): boolean {
    return this.#namedBy(folder).isComponent;
  }

  of(recipe: Recipe): Uses {
    const uses = usesOfFiles(recipe.type === "manifests" ? recipe.files : []);
    if (recipe.type === "chart") uses.others = new Set([recipe.folder, ...(recipe.release?.valueFiles ?? [])]);
    if (recipe.type !== "kustomization") return uses;

    const { folder, amendment } = recipe;
    const { resources, components = [], patches = [] } = amendment ?? {};
    if (!resources) this.#addLayer(folder, uses);
    for (const name of [...(resources ?? []), ...textsOf(components)]) this.#addMember(this.#path(folder, name), uses);
    for (const name of namedPaths(patches.map(({ value }) => value ?? null))) uses.others.add(this.#path(folder, name));
    for (const { place } of [...patches, ...components]) uses.objects.add(place.file);
    return uses;
  }

  #addLayer(folder: string, uses: Uses): void {
    if (uses.layers.has(folder)) return;
    uses.layers.add(folder);
    const { members, others } = this.#namedBy(folder);
    for (const path of others) uses.others.add(path);
    for (const path of members) this.#addMember(path, uses);
  }

  #addMember(path: string, uses: Uses): void {
    if (this.#isFolder(path)) this.#addLayer(path, uses);
    else uses.manifests.add(path);
  }

  #namedBy(folder: string): Named {
    const named = this.#named.get(folder) ?? attempt(() => this.#read(folder)) ?? this.#unreadable(folder);
    this.#named.set(folder, named);
    return named;
  }

  #read(folder: string): Named {
    const kustomization = readKustomization(folder, this.#files());
    const entries = (...fields: string[]): Field[] => fields.flatMap((field) => kustomization.named(field).items());
    const plugins = entries("transformers", "generators", "validators");
    const configs = plugins.flatMap((entry) => this.#configsAt(entry, folder, [])).map(({ value }) => mapAt(value));
    const pluginPaths = textsOf(plugins).map((name) => this.#path(folder, name));
    const hasCharts = rendersCharts({ rest: mapAt(kustomization.value), generators: configs });
    const others = [
      ...kustomizationFiles(folder),
      ...pluginPaths,
      ...textsOf(entries("patchesStrategicMerge")),
      ...namedPaths([mapAt(kustomization.value), ...configs]),
      ...(hasCharts ? [CHART_HOME] : []),
    ];
    const members = textsOf(entries("resources", "bases", "components")).map((name) => this.#path(folder, name));
    return {
      isComponent: isComponent(kustomization),
      // A folder of configs is a kustomization too, and no more deployed than a base.
      members: [...members, ...pluginPaths.filter((path) => this.#isFolder(path))],
      others: others.map((name) => this.#path(folder, name)),
    };
  }

  #configsAt(entry: Field, folder: string, above: string[]): Field[] {
    const read = (): Field[] => {
      if (isInline(entry)) return resourceFields(entry.inline());
      const path = this.#real(resolve(folder, entry.text ?? ""));
      if (!path || above.includes(path)) return [];
      if (!this.#isFolder(path)) return resourceFields(this.#files().read(path));
      const listed = readKustomization(path, this.#files()).named("resources").items();
      return listed.flatMap((one) => this.#configsAt(one, path, [...above, path]));
    };
    return attempt(read) ?? [];
  }

  /** Any file beside a kustomization that cannot be read may be one of its patches. */
  #unreadable(folder: string): Named {
    const others = attempt(() => entriesIn(this.#repository, folder).files) ?? [];
    const [document] = attempt(() => this.#files().read(homeOf(folder)).documents) ?? [];
    const isEmptyComponent = document !== undefined && attempt(() => isComponent(new Field(document))) === true;
    return { isComponent: isEmptyComponent, members: [], others };
  }

  #path(folder: string, name: string): string {
    const path = resolve(folder, name);
    return this.#real(path) ?? path;
  }

  #isFolder(path: string): boolean {
    return this.#real(path) !== undefined && statSync(path).isDirectory();
  }

  /** Outside git the root is only a guess, so a base may well lie above it. */
  #real(path: string): string | undefined {
    return this.#repository.isGit ? realPathIn(this.#repository, path) : attempt(() => realpathSync(path));
  }
}

function textsOf(entries: Field[]): string[] {
  return entries.filter((entry) => !isInline(entry)).flatMap(({ text }) => text ?? []);
}
