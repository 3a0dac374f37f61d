/** Reads a Flux HelmRelease as helm-controller does: a chart, its values, and one kustomization per post-renderer. */

import { createHash } from "node:crypto";
import { dirname, join, posix } from "node:path";
import { Allowance, MIB, TooLarge } from "../../base/allowance.ts";
import { get, hasValue, type Json, type JsonMap, listAt, mapAt, textAt } from "../../base/data.ts";
import { InputError, isExpected } from "../../base/errors.ts";
import { shortened } from "../../base/text.ts";
import type { ApplyMethod } from "../../kubernetes/apply-method.ts";
import { isPlaceholder, resourceName, statedNamespace } from "../../kubernetes/resource.ts";
import { type Additions, readsOf } from "../../kustomize/load/graph.ts";
import { hasFlag } from "../../kustomize/run.ts";
import { decode } from "../../yaml/read/bytes.ts";
import { BYTES_PER_VALUE } from "../../yaml/read/limits.ts";
import { type Release, type RemoteChart, type Stage, WITHOUT_HELM } from "../render/deployable.ts";
import { ociChart } from "../render/helm.ts";
import { mergedMaps, parsedValue, valuePath, valuesIn, withValueSet } from "../render/values.ts";
import { isChart } from "./contents.ts";
import { dataOf, isEncryptedText, type LookUp } from "./deployed-objects.ts";
import { olderPatches } from "./flux.ts";
import { type Artifacts, locateArtifact } from "./flux-sources.ts";
import { NAMES_A_SOURCE } from "./hidden-objects.ts";
import { type Declaration, entriesAt, type GitOpsObject, OUTSIDE, placeIn, WITH_UNKNOWN_VARIABLE } from "./objects.ts";
import { inRepository, type RepositoryContext } from "./repository.ts";

/** The limit on the total size of a HelmRelease's `valuesFrom`. A real ConfigMap or Secret holds 1 MiB at most. */
const MOST_VALUES = 16 * MIB;

export async function helmReleaseDeclaration(
  object: GitOpsObject,
  { artifactsOf, lookUp }: { artifactsOf: Artifacts; lookUp: LookUp },
  context: RepositoryContext,
): Promise<Declaration> {
  const { data } = object;
  const spec = mapAt(data, "spec");
  const place = placeIn(object);
  const common = { noun: "HelmRelease", controller: "Flux", name: resourceName(data), place } as const;
  // The files that a skipped HelmRelease reads are unknown, so `--since` must not report it as unaffected.
  const skipped = (reason: string): Declaration => ({
    ...common,
    reads: readsOf({ isComplete: false }),
    skipped: { reason, mayPatch: patchedBy(spec) },
  });
  if (!hasFlag(context.flags, "enable-helm")) return skipped(WITHOUT_HELM);

  const found = await chartOf(object, artifactsOf, lookUp, context);
  if (typeof found === "string") return skipped(found);
  const { chart, defaults } = found;
  const { values, lacks } = await valuesOf(data, lookUp);
  const postRenderers = postRenderersOf(object, context.root);
  const namespace = textAt(spec, "targetNamespace");
  const release: Release = {
    name: shortReleaseName(textAt(spec, "releaseName") || [namespace, common.name].filter(Boolean).join("-")),
    namespace: namespace || statedNamespace(data),
    defaults,
    valueFiles: [],
    values: JSON.stringify(values),
    parameters: [],
    skips: [],
  };
  if (!get(spec, "test", "enable")) release.skips.push("tests");
  if (spec.postRenderStrategy === "nohooks" && postRenderers.length > 0) release.skips.push("hooks");
  if (["install", "upgrade"].some((action) => get(spec, action, "disableSchemaValidation")))
    release.skips.push("schema");
  return {
    ...common,
    apply: methodOfUpgrade(spec, context.settings.applyWith),
    caveat: lacks ?? (object.lacksVariables ? "without the values of some variables" : undefined),
    folder: "folder" in chart ? chart.folder : dirname(place.file),
    stages: [{ type: "chart", ...chart, release }, ...postRenderers],
  };
}

/**
 * A glob for the folders that a skipped HelmRelease may patch. Its chart may turn the values into Flux or Argo CD
 * objects, whose patches could be for any folder.
 */
function patchedBy(spec: JsonMap): string | undefined {
  const isOurChart = get(spec, "chart", "spec", "sourceRef", "kind") === "GitRepository";
  const values = JSON.stringify(spec.values ?? null);
  return /"(?:patches|components)":\[/.test(values) && (isOurChart || NAMES_A_SOURCE.test(values)) ? "**" : undefined;
}

interface FoundChart {
  chart: { folder: string } | { remote: RemoteChart };
  defaults?: Release["defaults"];
}

/** Finds a HelmRelease's chart. A string in place of the chart is the reason for skipping the HelmRelease. */
async function chartOf(
  object: GitOpsObject,
  artifactsOf: Artifacts,
  lookUp: LookUp,
  context: RepositoryContext,
): Promise<FoundChart | string> {
  const NO_SOURCE = "whose chart source is not defined in this repository";
  const { data } = object;
  const chartRef = get(data, "spec", "chartRef");
  const refKind = get(chartRef, "kind");
  if (refKind === "ExternalArtifact") return inArtifact(chartRef, { chart: "." });
  const referred = chartRef ? (await lookUp(chartRef, statedNamespace(data)))?.data : undefined;
  if (chartRef && !referred) return NO_SOURCE;
  if (referred && refKind === "OCIRepository") {
    const { digest, semver, tag } = mapAt(referred, "spec", "ref");
    return remote(ociChart(textAt(referred, "spec", "url") ?? "", String(digest ?? semver ?? tag ?? "")), referred);
  }

  // The `spec` of a HelmChart has the same fields as the `spec.chart.spec` of a HelmRelease.
  const wanted = referred ? mapAt(referred, "spec") : mapAt(data, "spec", "chart", "spec");
  const { sourceRef } = wanted;
  if (!sourceRef) return "with no chart";
  if (get(sourceRef, "kind") !== "HelmRepository") return inArtifact(sourceRef, wanted);
  const repository = (await lookUp(sourceRef, statedNamespace(referred ?? data)))?.data;
  if (!repository) return NO_SOURCE;
  const version = String(wanted.version ?? "").replace(/^\*$/, "");
  const chart = { url: textAt(repository, "spec", "url") ?? "", name: textAt(wanted, "chart") ?? "", version };
  return remote(
    chart,
    repository,
    defaultsOf(wanted, (name) => posix.join(".", name)),
  );

  function remote(chart: RemoteChart, source: JsonMap, defaults?: Release["defaults"]): FoundChart | string {
    if ([chart.url, chart.name, chart.version].some(isPlaceholder)) return WITH_UNKNOWN_VARIABLE;
    return { chart: { remote: { ...chart, isPlainHttp: get(source, "spec", "insecure") === true } }, defaults };
  }

  /** The paths of the chart and of its `valuesFiles` start from the artifact's root. */
  function inArtifact(sourceRef: Json | undefined, wanted: JsonMap): FoundChart | string {
    const path = textAt(wanted, "chart") ?? "";
    const chartIn = (top: string): string | undefined => {
      const folder = inRepository(context, "folder", top, path);
      return folder
        ? isChart(folder, context.graph.files)
          ? folder
          : undefined
        : inRepository(context, "file", top, path);
    };
    const artifact = locateArtifact(artifactsOf(sourceRef), placeIn(object).file, context.root, chartIn);
    const folder = artifact && chartIn(artifact.top);
    if (!folder) return isPlaceholder(path) ? WITH_UNKNOWN_VARIABLE : OUTSIDE.reason;
    return {
      chart: { folder },
      defaults: defaultsOf(wanted, (name) => context.graph.files.find(join(artifact.top, name)).path),
    };
  }
}

function defaultsOf(wanted: JsonMap, pathOf: (name: string) => string): Release["defaults"] {
  const names = [...(wanted.valuesFile ? [wanted.valuesFile] : []), ...listAt(wanted, "valuesFiles")];
  const mayBeMissing = wanted.ignoreMissingValuesFiles === true;
  return names.length > 0 ? { files: names.map(String).map(pathOf), mayBeMissing } : undefined;
}

/**
 * Merges each entry of `valuesFrom` in order, and then `values`. `lacks` is a caveat for the report, about the first
 * values that are missing or encrypted.
 */
async function valuesOf(data: JsonMap, lookUp: LookUp): Promise<{ values: JsonMap; lacks: string | undefined }> {
  let inline = mapAt(data, "spec", "values");
  let values: JsonMap = {};
  let lacks = hasValue(inline, isEncryptedText) ? "without some encrypted values" : undefined;
  const room = new Allowance(
    MOST_VALUES,
    `the entries of this HelmRelease's valuesFrom add up to more than ${MOST_VALUES / MIB} MiB`,
  );
  for (const reference of listAt(data, "spec", "valuesFrom")) {
    const found = await lookUp(reference, statedNamespace(data));
    const text = found && dataOf(found.data).get(textAt(reference, "valuesKey") || "values.yaml");
    // An `optional` reference gets the caveat too, since its ConfigMap or Secret may exist in the cluster.
    if (text === undefined || isEncryptedText(text) || found?.lacksVariables)
      lacks ??= `without the values of a ${get(reference, "kind") === "Secret" ? "Secret" : "ConfigMap"}`;
    if (text === undefined || isEncryptedText(text)) continue;
    room.spend(text.length);
    const target = textAt(reference, "targetPath");
    if (!target) {
      values = mergedMaps(values, parsedValues(text, reference, room));
      continue;
    }
    const isQuoted = /^(?:'.*'|".*")$/s.test(text);
    const value = get(reference, "literal")
      ? text
      : parsedValue(isQuoted ? text.replace(/^['"]+|(?<!['"])['"]+$/g, "") : text, isQuoted);
    const path = valuePath(target);
    // An index in `targetPath` pads the list to that length, so the index counts toward the limit.
    for (const step of path) if (typeof step === "number") room.spend(step * BYTES_PER_VALUE);
    // Flux sets `targetPath` in a shallow merge of the values so far and `spec.values`. If the path leads through a
    // mapping or list that the merge shares with `spec.values`, then `spec.values` changes too.
    const merged = mergedMaps(values, inline);
    const isShared = path.slice(0, -1).some((_, i) => {
      const part = get(inline, ...path.slice(0, i + 1));
      return typeof part === "object" && part !== null && part === get(merged, ...path.slice(0, i + 1));
    });
    if (isShared) inline = mapAt(withValueSet(inline, path, value));
    values = mapAt(withValueSet(merged, path, value));
  }
  return { values: mergedMaps(values, inline), lacks };
}

/** Replaces the YAML parser's error message, which could quote a Secret's data. */
function parsedValues(text: string, reference: Json, room: Allowance): JsonMap {
  try {
    const source = decode(Buffer.from(text), "");
    const values = valuesIn(source);
    room.spend(source.aliases.bytes);
    return values;
  } catch (error) {
    if (!isExpected(error)) throw error;
    const name = shortened(`${textAt(reference, "kind")} ${textAt(reference, "name")}`);
    if (error instanceof TooLarge) throw new TooLarge(`the values in ${name} are too large: ${error.problem}`);
    throw new InputError(`the values in ${name} are not valid YAML`);
  }
}

/** One stage for each post-renderer, up to the last that has a patch. The later post-renderers cannot change a port. */
function postRenderersOf(object: GitOpsObject, root: string): Stage[] {
  const renderers = listAt(object.data, "spec", "postRenderers").map((renderer, i): Additions => {
    const path = ["spec", "postRenderers", i, "kustomize"];
    return {
      fields: { images: listAt(renderer, "kustomize", "images") },
      entries: { ...olderPatches(object, path), patches: entriesAt(object, [...path, "patches"]) },
      resources: [],
    };
  });
  const last = renderers.findLastIndex(({ entries }) => Object.values(entries).flat().length > 0);
  return renderers.slice(0, last + 1).map((additions) => ({ type: "kustomization", folder: root, additions }));
}

/**
 * How Helm applies an upgrade. Unless `upgrade.serverSideApply` says so, Helm keeps the method of the previous release,
 * which the HelmRelease shows only if it has `install.serverSideApply: false`.
 */
function methodOfUpgrade(spec: JsonMap, applyWith: ApplyMethod | undefined): ApplyMethod {
  const { serverSideApply, force } = mapAt(spec, "upgrade");
  const installed = get(spec, "install", "serverSideApply") === false ? "client" : undefined;
  const stated = serverSideApply === "enabled" ? "server" : serverSideApply === "disabled" ? "client" : undefined;
  const method = stated ?? installed ?? applyWith ?? "unknown";
  return force === true && method !== "server" ? "replace" : method;
}

/** Helm allows 53 characters in a release name, so Flux shortens a longer name and appends a hash. */
function shortReleaseName(name: string): string {
  return name.length <= 53
    ? name
    : `${name.slice(0, 40)}-${createHash("sha256").update(name).digest("hex").slice(0, 12)}`;
}
