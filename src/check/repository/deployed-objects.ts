/** The Flux and Argo CD objects, ConfigMaps and Secrets of a repository, each as whatever deploys it leaves it. */

import { sep } from "node:path";
import { type Json, type JsonMap, listAt, mapAt, textAt } from "../../base/data.ts";
import { attempt, isExpected } from "../../base/errors.ts";
import { isInside } from "../../base/paths.ts";
import { gitOpsResources } from "../../function/krm/selection.ts";
import { kindNames, kindOf } from "../../kubernetes/kinds.ts";
import { isKind, isLocalConfig, isPlaceholder, resourceName, statedNamespace } from "../../kubernetes/resource.ts";
import { readsOf } from "../../kustomize/load/graph.ts";
import type { Part } from "../../kustomize/load/instructions.ts";
import { configsOf, type Layer, partsOf } from "../../kustomize/load/tree.ts";
import { hasFlag } from "../../kustomize/run.ts";
import { originOf } from "../../kustomize/trace/places.ts";
import { reaches } from "../../kustomize/trace/risk.ts";
import { type Field, fieldOf, type Resource, readResources } from "../../yaml/read/resources.ts";
import type { Source } from "../../yaml/read/source.ts";
import { type Deployable, signatureOf } from "../render/deployable.ts";
import { render, treeOf } from "../render/render.ts";
import { kustomizationOf } from "../render/stages.ts";
import { DEPLOYING_KINDS, hasRemoteObjects, type ObjectsInCharts, objectsInCharts } from "./hidden-objects.ts";
import { type GitOpsObject, placeIn, unwritten } from "./objects.ts";
import type { RepositoryContext } from "./repository.ts";

/** Finds what a reference with a `kind` and a `name` stands for. `namespace` serves where it has none of its own. */
export type LookUp = (reference: Json | undefined, namespace: string | undefined) => Promise<GitOpsObject | undefined>;

/** What is worth a build: a step that reaches the objects, or also a change of their names, or anything at all. */
type BuildReason = "steps" | "names" | "always";

/** Where a reference is written. */
interface ReferringObject {
  file: string;
  parent: Deployable | undefined;
  /** What else happens to an object on its way to the cluster. */
  finish?(object: GitOpsObject, parent: Deployable | undefined): Promise<GitOpsObject>;
}

const GENERATORS = { ConfigMap: "configMapGenerator", Secret: "secretGenerator" };
const DATA_KINDS = Object.keys(GENERATORS);
const ALL_KINDS = [...kindNames(({ gitOps }) => gitOps), ...DATA_KINDS];
/** The fields of a kustomization that rename, move or make resources. */
const NAMING_FIELDS = /^(?:namespace|namePrefix|nameSuffix|configMapGenerator|secretGenerator|vars)$/iu;

export class DeployedObjects {
  /** The folders of the trees whose objects were taken as written, because they do not build. */
  readonly unbuilt = new Set<string>();
  /** What is known to be deployed, where references are looked up. */
  parents: Deployable[] = [];
  /** The manifests that none of those uses. */
  loose: string[] = [];
  readonly #context: RepositoryContext;
  readonly #rendersCharts: boolean;
  readonly #isAsked: (parent: Deployable) => boolean;
  readonly #onDisk: DeployedObjects | undefined;
  readonly #written = new Map<string, GitOpsObject[]>();
  readonly #built = new Map<string, Promise<GitOpsObject[] | undefined>>();

  /**
   * Remote bases are fetched only for what `isAsked` for, since checking those trees fetches them anyway.
   * Where the context has stand-ins, the objects `onDisk` serve for whatever reads none of those.
   */
  constructor(context: RepositoryContext, isAsked: (parent: Deployable) => boolean, onDisk?: DeployedObjects) {
    this.#onDisk = onDisk;
    this.#isAsked = isAsked;
    this.#context = context;
    this.#rendersCharts = hasFlag(context.flags, "enable-helm");
  }

  /** Flux's and Argo CD's objects, or else the ConfigMaps or Secrets. A file that is broken is reported when it is checked. */
  writtenIn(files: Iterable<string>, kind = ""): GitOpsObject[] {
    const dataKind = DATA_KINDS.includes(kind) ? kind : undefined;
    const read = (source: Source): Resource[] =>
      dataKind ? readResources(source, { wants: (one) => one === dataKind }) : gitOpsResources(source);
    return [...files].flatMap((file) => {
      const key = `${dataKind} ${file}`;
      const objects =
        this.#written.get(key) ??
        this.#writtenOnDisk(file, kind) ??
        (attempt(() => read(this.#context.graph.files.read(file))) ?? [])
          .filter(({ data }) => (dataKind ? isKind(data, "", dataKind) : kindOf(data)?.gitOps))
          .map((resource) => ({ data: resource.data, origin: fieldOf(resource), patches: [] }));
      this.#written.set(key, objects);
      return objects;
    });
  }

  /**
   * The objects in it that deploy something, and what is known of those in a chart that cannot be rendered.
   * HelmReleases are worth a build only `withReleases`, and only if their charts are to be rendered.
   */
  async deployedBy(
    parent: Deployable,
    withReleases: boolean,
  ): Promise<{ objects: GitOpsObject[]; unrendered?: ObjectsInCharts | undefined }> {
    const written = this.writtenIn(parent.reads.manifests).filter(deploys);
    const inCharts = objectsInCharts(parent, this.#context);
    if (
      (inCharts && this.#rendersCharts) ||
      (this.#isAsked(parent) && (await hasRemoteObjects(parent, this.#context)))
    ) {
      const all = await this.#build(parent, ALL_KINDS, "always");
      return all ? { objects: all.filter(deploys) } : { objects: written, unrendered: inCharts };
    }
    const needsReleases = withReleases && this.#rendersCharts;
    const kinds = new Set(
      written.map(({ data }) => String(data.kind)).filter((kind) => needsReleases || kind !== "HelmRelease"),
    );
    if (kinds.size === 0) return { objects: written, unrendered: inCharts };
    if (this.#rendersCharts)
      return { objects: (await this.#build(parent, ALL_KINDS, "names"))?.filter(deploys) ?? written };
    const built = await this.#build(parent, [...kinds], "steps");
    const others = written.filter(({ data }) => !kinds.has(String(data.kind)));
    return { objects: built ? [...built.filter(deploys), ...others] : written, unrendered: inCharts };
  }

  /** What a reference stands for, among the objects as `finish` leaves them. `parent` deploys the object that has it. */
  async find(
    reference: Json | undefined,
    usualNamespace: string | undefined,
    { file, parent, finish }: ReferringObject,
  ): Promise<GitOpsObject | undefined> {
    const [kind = "", name = ""] = [textAt(reference, "kind"), textAt(reference, "name")];
    const namespace = textAt(reference, "namespace") ?? usualNamespace;
    // One that states no namespace goes wherever it is applied.
    const isInNamespace = (other: string | undefined): boolean =>
      other === namespace || [other, namespace].some((one) => !one || isPlaceholder(one));
    async function among(objects: GitOpsObject[], holder?: Deployable): Promise<GitOpsObject | undefined> {
      for (const object of objects.filter(({ data }) => data.kind === kind && mayBecome(resourceName(data), name))) {
        const finished = (await finish?.(object, holder)) ?? object;
        if (resourceName(finished.data) === name && isInNamespace(statedNamespace(finished.data))) return finished;
      }
      return undefined;
    }
    const heldBy = async (holder: Deployable): Promise<GitOpsObject | undefined> =>
      among(
        (await this.#build(holder, ALL_KINDS, objectsInCharts(holder, this.#context) ? "always" : "names")) ??
          this.writtenIn(holder.reads.manifests, kind),
        holder,
      );

    // A generated name ends in a hash, which only a reference from the same build can know.
    const own = parent && (this.#rendersCharts || this.#mayHold(parent, kind, name)) && (await heldBy(parent));
    if (own) return own;
    const others = [
      ...this.parents
        .filter((holder) => this.#mayHold(holder, kind, name))
        .map((holder) => ({ way: wayTo(holder.folder, holder), look: () => heldBy(holder) })),
      ...this.writtenIn(this.loose, kind)
        .filter(({ data }) => resourceName(data) === name)
        .map((object) => ({ way: wayTo(placeIn(object).file), look: () => among([object]) })),
    ];
    // Each cluster may have its own object of that name, so the one that is deployed from the nearest files serves.
    const way = wayTo(file, parent);
    const nearness = (other: string[]): number => [...way, ""].findIndex((step, i) => step !== other[i]);
    for (const { look } of others.sort((a, b) => nearness(b.way) - nearness(a.way))) {
      const found = await look();
      if (found) return found;
    }
    return undefined;
  }

  /** Told from its files alone. */
  #mayHold(holder: Deployable, kind: string, name: string): boolean {
    const { reads } = holder;
    const layers = [
      ...Array.from(reads.layers, (folder) => this.#context.graph.at(folder).fields),
      kustomizationOf(holder)?.additions?.fields ?? {},
    ];
    const generated = layers.flatMap((fields) => listAt(fields, textAt(GENERATORS, kind) ?? ""));
    const written = this.writtenIn(reads.manifests, kind).filter(({ data }) => data.kind === kind);
    const names = [
      ...generated.map((one) => textAt(one, "name") ?? ""),
      ...written.map(({ data }) => resourceName(data)),
    ];
    const renames = layers.some(({ namePrefix, nameSuffix }) => namePrefix || nameSuffix);
    return names.some((one) => (renames ? name.includes(one) : mayBecome(one, name)));
  }

  /** Undefined where the files serve as they are written, and for a build that fails, which is reported when it is checked. */
  #build(parent: Deployable, kinds: string[], when: BuildReason): Promise<GitOpsObject[] | undefined> {
    const key = `${kinds} ${when} ${signatureOf(parent)}`;
    const built =
      this.#built.get(key) ??
      this.#builtOnDisk(key, parent) ??
      builtObjects(parent, kinds, when, this.#context).catch((error: unknown) => {
        if (!isExpected(error)) throw error;
        this.unbuilt.add(parent.folder);
        return undefined;
      });
    this.#built.set(key, built);
    return built;
  }

  #writtenOnDisk(file: string, kind: string): GitOpsObject[] | undefined {
    const isShared = this.#onDisk && this.#context.graph.isUnchanged(readsOf({ manifests: new Set([file]) }));
    return isShared ? this.#onDisk.writtenIn([file], kind) : undefined;
  }

  #builtOnDisk(key: string, { reads }: Deployable): Promise<GitOpsObject[] | undefined> | undefined {
    const isShared = this.#onDisk && reads.plugins.length === 0 && this.#context.graph.isUnchanged(reads);
    return isShared ? this.#onDisk.#built.get(key) : undefined;
  }
}

export function deploys({ data }: GitOpsObject): boolean {
  return DEPLOYING_KINDS.includes(String(data.kind)) && kindOf(data)?.gitOps === "deploys" && !isLocalConfig(data);
}

/** Whether a name is that one, or may be once its variables are filled in. */
function mayBecome(written: string, name: string): boolean {
  return written.includes("${") ? written.split(/\$\{[^{}]*\}/).every((part) => name.includes(part)) : written === name;
}

/** The names in the paths that lead to a file: that of each deployer, the topmost first, and then its own. */
function wayTo(path: string, parent?: Deployable): string[] {
  const above = parent ? wayTo(parent.object?.place.file ?? parent.folder, parent.object?.parent) : [];
  return [...above, ...path.split(sep)];
}

async function builtObjects(
  parent: Deployable,
  kinds: string[],
  when: BuildReason,
  context: RepositoryContext,
): Promise<GitOpsObject[] | undefined> {
  const patches: Field[] = [];
  if (kustomizationOf(parent)) {
    const { layers } = await treeOf(parent, context);
    const parts = partsOf(layers).filter(({ target }) => reaches(target, new Set(kinds)));
    const changesNames = (layer: Layer): boolean =>
      configsOf(layer).length > 0 || Object.keys(layer.fields).some((field) => NAMING_FIELDS.test(field));
    const isNeeded = when === "always" || parts.length > 0 || (when === "names" && layers.some(changesNames));
    if (!isNeeded) return undefined;
    patches.push(...parts.flatMap(valuesWrittenBy));
  } else if (when !== "always") {
    return undefined;
  }
  const { resources, trace, locate } = await render(parent, context, { moreKinds: kinds });
  const isOurs = (file: string): boolean => isInside(context.root, file) && !context.workspace.holds(file);
  const sources = resources.map(({ data }) => data).filter((data) => kindOf(data)?.gitOps === "source");
  return resources
    .filter(({ data }) => kinds.includes(String(data.kind)))
    .map((resource): GitOpsObject => {
      const { data } = resource;
      const origin = trace && originOf(trace, resource);
      if (origin && isOurs(origin.document.source.file)) return { data, origin: fieldOf(origin), patches };
      const place = locate(resource, []);
      const home = place && isOurs(place.file) ? place : parent.declaredAt;
      return { data, origin: unwritten({}, home), patches, home, sources };
    });
}

function valuesWrittenBy({ step }: Part): Field[] {
  if (step.type === "merge") return [step.patch];
  return step.type === "json" ? step.operations.map(({ value }) => value) : [];
}

/** What SOPS left of a value, or a file with such values. */
export function isEncryptedText(value: Json): boolean {
  return typeof value === "string" && value.includes("ENC[AES256_GCM,");
}

/** The texts of a ConfigMap or Secret, by key. An encrypted one stays as it is. */
export function dataOf(resource: JsonMap): Map<string, string> {
  const texts = (field: string, isBase64: boolean): [string, string][] =>
    Object.entries(mapAt(resource, field)).map(([key, value]) => {
      const text = String(value ?? "");
      return [key, isBase64 && !isEncryptedText(text) ? Buffer.from(text, "base64").toString() : text];
    });
  return new Map([...texts("data", resource.kind === "Secret"), ...texts("stringData", false)]);
}
