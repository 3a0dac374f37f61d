/**
 * Finds a repository's Flux and Argo CD objects, ConfigMaps and Secrets as they reach the cluster: after the
 * kustomization or chart that deploys them has patched, renamed or generated them. That deployable is their "parent".
 */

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

/** Finds the object that a reference names by `kind` and `name`. `namespace` is used if the reference states none. */
export type LookUp = (reference: Json | undefined, namespace: string | undefined) => Promise<GitOpsObject | undefined>;

/**
 * When a parent must be built to get its objects. "steps": if a patch, replacement or plugin may change the objects.
 * "names": also if a kustomization may rename, move or generate objects. "always": in any case.
 */
type BuildReason = "steps" | "names" | "always";

/** The object that has a reference: its file, and the parent that deploys it. */
interface ReferringObject {
  file: string;
  parent: Deployable | undefined;
  /** Makes the changes that Flux makes after the build, such as substituting variables, in an object that was found. */
  finish?(object: GitOpsObject, parent: Deployable | undefined): Promise<GitOpsObject>;
}

const GENERATORS = { ConfigMap: "configMapGenerator", Secret: "secretGenerator" };
const DATA_KINDS = Object.keys(GENERATORS);
const ALL_KINDS = [...kindNames(({ gitOps }) => gitOps), ...DATA_KINDS];
/** The fields of a kustomization that rename, move or make resources. */
const NAMING_FIELDS = /^(?:namespace|namePrefix|nameSuffix|configMapGenerator|secretGenerator|vars)$/iu;

export class DeployedObjects {
  /** The folders of the parents whose build failed. Their objects were read from the files instead. */
  readonly unbuilt = new Set<string>();
  /** The deployables that are known so far. `find` searches their objects. */
  parents: Deployable[] = [];
  /** The manifest files that none of the `parents` reads. */
  loose: string[] = [];
  readonly #context: RepositoryContext;
  readonly #rendersCharts: boolean;
  readonly #isAsked: (parent: Deployable) => boolean;
  readonly #onDisk: DeployedObjects | undefined;
  readonly #written = new Map<string, GitOpsObject[]>();
  readonly #built = new Map<string, Promise<GitOpsObject[] | undefined>>();

  /**
   * Remote bases are searched for objects only in the parents that `isAsked` accepts, since checking those parents
   * fetches the bases anyway. If `context` replaces the text of some files, pass the instance for the real files as
   * `onDisk`: its results are reused wherever no replaced file is read.
   */
  constructor(context: RepositoryContext, isAsked: (parent: Deployable) => boolean, onDisk?: DeployedObjects) {
    this.#onDisk = onDisk;
    this.#isAsked = isAsked;
    this.#context = context;
    this.#rendersCharts = hasFlag(context.flags, "enable-helm");
  }

  /**
   * The Flux and Argo CD objects as they are written in `files`. If `kind` is ConfigMap or Secret, the objects of that
   * kind instead. A broken file gives no objects here, and its error is reported when the file is checked.
   */
  writtenIn(files: Iterable<string>, kind = ""): GitOpsObject[] {
    const dataKind = DATA_KINDS.includes(kind) ? kind : undefined;
    const read = (source: Source): Resource[] =>
      dataKind ? readResources(source, { wants: (found) => found === dataKind }) : gitOpsResources(source);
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
   * The objects in a parent's output that deploy something in turn. `unrendered` is set if a chart that was not
   * rendered seems to hold more. HelmReleases cause a build only under both `withReleases` and `--enable-helm`.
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
      const rendered = await this.#build(parent, ALL_KINDS, "always");
      return rendered ? { objects: rendered.filter(deploys) } : { objects: written, unrendered: inCharts };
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

  /**
   * Finds the object that a reference names: first in the parent of the referring object, then in the rest of the
   * repository. Names are compared after `finish` has run.
   */
  async find(
    reference: Json | undefined,
    defaultNamespace: string | undefined,
    { file, parent, finish }: ReferringObject,
  ): Promise<GitOpsObject | undefined> {
    const [kind = "", name = ""] = [textAt(reference, "kind"), textAt(reference, "name")];
    const namespace = textAt(reference, "namespace") ?? defaultNamespace;
    // An object with no namespace may be applied to any namespace, so a missing or unknown namespace always matches.
    const isInNamespace = (other: string | undefined): boolean =>
      other === namespace || [other, namespace].some((stated) => !stated || isPlaceholder(stated));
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

    // The referring object's own parent comes first: only there does a reference get the hash of a generated name.
    const inParent = parent && (this.#rendersCharts || this.#mayHold(parent, kind, name)) && (await heldBy(parent));
    if (inParent) return inParent;
    const others = [
      ...this.parents
        .filter((holder) => this.#mayHold(holder, kind, name))
        .map((holder) => ({ way: wayTo(holder.folder, holder), look: () => heldBy(holder) })),
      ...this.writtenIn(this.loose, kind)
        .filter(({ data }) => resourceName(data) === name)
        .map((object) => ({ way: wayTo(placeIn(object).file), look: () => among([object]) })),
    ];
    // Each cluster may have its own object of that name, so prefer the object whose path is most like the referrer's.
    const way = wayTo(file, parent);
    const nearness = (other: string[]): number => [...way, ""].findIndex((step, i) => step !== other[i]);
    for (const { look } of others.sort((a, b) => nearness(b.way) - nearness(a.way))) {
      const found = await look();
      if (found) return found;
    }
    return undefined;
  }

  /** Whether a parent's output may have an object of that kind and name, judged from the files without a build. */
  #mayHold(holder: Deployable, kind: string, name: string): boolean {
    const { reads } = holder;
    const layers = [
      ...Array.from(reads.layers, (folder) => this.#context.graph.at(folder).fields),
      kustomizationOf(holder)?.additions?.fields ?? {},
    ];
    const generated = layers.flatMap((fields) => listAt(fields, textAt(GENERATORS, kind) ?? ""));
    const written = this.writtenIn(reads.manifests, kind).filter(({ data }) => data.kind === kind);
    const names = [
      ...generated.map((generator) => textAt(generator, "name") ?? ""),
      ...written.map(({ data }) => resourceName(data)),
    ];
    const renames = layers.some(({ namePrefix, nameSuffix }) => namePrefix || nameSuffix);
    return names.some((known) => (renames ? name.includes(known) : mayBecome(known, name)));
  }

  /**
   * The objects of those kinds in a parent's output. Undefined if the parent needs no build, or if the build fails. The
   * failure is reported when the parent is checked.
   */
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

/** Whether `written` is `name`, or may become `name` once Flux substitutes its variables. */
function mayBecome(written: string, name: string): boolean {
  return written.includes("${") ? written.split(/\$\{[^{}]*\}/).every((part) => name.includes(part)) : written === name;
}

/**
 * The path segments that lead to an object: those of the files that deploy it, outermost first, then those of `path`.
 * The longer the prefix that two objects share, the more likely they belong to one cluster.
 */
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

/** Whether a string is a value that SOPS encrypted, or the text of a file with encrypted values. */
export function isEncryptedText(value: Json): boolean {
  return typeof value === "string" && value.includes("ENC[AES256_GCM,");
}

/** The decoded values of a ConfigMap or Secret, by key. An encrypted value is returned as it is. */
export function dataOf(resource: JsonMap): Map<string, string> {
  const texts = (field: string, isBase64: boolean): [string, string][] =>
    Object.entries(mapAt(resource, field)).map(([key, value]) => {
      const text = String(value ?? "");
      return [key, isBase64 && !isEncryptedText(text) ? Buffer.from(text, "base64").toString() : text];
    });
  return new Map([...texts("data", resource.kind === "Secret"), ...texts("stringData", false)]);
}
