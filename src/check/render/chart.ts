/** Renders a chart with the user's `helm template`. Helm gets only copies of files, under names that portmend chose. */

import { rmSync, statSync, writeFileSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { Allowance, MIB } from "../../base/allowance.ts";
import { textAt } from "../../base/data.ts";
import { InputError, type Place } from "../../base/errors.ts";
import { isInside, slashed } from "../../base/paths.ts";
import { shortened } from "../../base/text.ts";
import { removeFolder } from "../../base/workspace.ts";
import type { Context } from "../../kustomize/follow.ts";
import { flagValues } from "../../kustomize/run.ts";
import { hasClosedSchemas, SKIP_SCHEMAS } from "../../kustomize/trace/chart-schemas.ts";
import { copyInto } from "../../kustomize/trace/mirror.ts";
import { aliasedBytesOfValues } from "../../yaml/read/aliased.ts";
import type { Files } from "../../yaml/read/files.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { Source } from "../../yaml/read/source.ts";
import { failureOf } from "./chart-failure.ts";
import { missingDependencies } from "./dependencies.ts";
import { type ChartStage, type Deployable, NotFollowed, type Release } from "./deployable.ts";
import { capabilityFlags, fetchChart, runHelm } from "./helm.ts";
import { mergedMaps, valuesIn } from "./values.ts";

export interface RenderedChart {
  /** The file in the workspace that holds the rendered resources. */
  output: string;
  templateOf(resource: Resource): Place;
}

const DEFAULTS: Release = {
  name: "release",
  namespace: undefined,
  valueFiles: [],
  values: "",
  parameters: [],
  skips: [],
};
const SKIP_FLAGS = { tests: "--skip-tests", hooks: "--no-hooks", schema: SKIP_SCHEMAS };
/** Without a limit, a chain of charts that each list the next chart twice would need exponentially many copies. */
const MOST_DEPENDENCIES = 200;
/** The limit on the size of one release's value files, with their YAML aliases expanded. */
const MOST_VALUES = 32 * MIB;

export async function renderChart(stage: ChartStage, deployable: Deployable, context: Context): Promise<RenderedChart> {
  const { flags, workspace } = context;
  const { release = DEFAULTS } = stage;
  const { name, namespace, cluster } = release;
  const scratch = workspace.folder();
  const folder = "remote" in stage ? await fetchChart(stage.remote, deployable.declaredAt, context) : stage.folder;
  const valueFlags = writeValues(release, folder, scratch, deployable.declaredAt, context);
  const chart = await prepareChart(stage, folder, join(scratch, "chart"), deployable.declaredAt, context);
  const skips = new Set([...release.skips, ...(hasClosedSchemas(chart) ? [] : (["schema"] as const))]);
  const given = {
    kubeVersion: flagValues(flags, "helm-kube-version").at(-1),
    apiVersions: flagValues(flags, "helm-api-versions"),
  };
  const args = [
    "template",
    ...(namespace ? [`--namespace=${namespace}`] : []),
    // Helm takes the last --kube-version, and joins all --api-versions.
    ...capabilityFlags({ ...given, apiVersions: given.apiVersions.flatMap((list) => list.split(",")) }),
    ...capabilityFlags(cluster),
    ...Array.from(skips, (what) => SKIP_FLAGS[what]),
    ...[...valueFlags, "--", name, chart],
  ];
  const { code, stdout, stderr } = await runHelm(args, scratch, context);
  if (code !== 0) throw failureOf(stderr, chart, stage, deployable, context.graph.files);
  removeFolder(join(scratch, "chart"));
  const output = join(scratch, "output.yaml");
  writeFileSync(output, stdout, { mode: 0o600 });

  // Helm names the template in a comment above each document, as a path that starts with the chart's name. The place
  // has no line, since the output's line numbers do not match the template's.
  function templateOf({ document }: Resource): Place {
    const { offset: _, ...declared } = deployable.declaredAt;
    const [, template = "Chart.yaml"] = /^# Source: [^/]+\/((?:charts\/.+\/)?templates\/.+)/m.exec(document.text) ?? [];
    const paths = "folder" in stage ? [join(stage.folder, template), join(stage.folder, "Chart.yaml")] : [];
    const file = paths.find((path) => context.graph.files.real("file", path));
    return file ? { file } : declared;
  }
  return { output, templateOf };
}

/** Returns the real path. Throws if the file or folder is missing or lies outside the repository. */
function required(type: "file" | "folder", path: string, what: string, { graph, root }: Context): string {
  const found = graph.files.find(path);
  const subject = `the chart's ${what} ${shortened(root ? slashed(root, path) : path, 100)}`;
  if (found.type === "outside" || (root && !isInside(root, found.path)))
    throw new InputError(`${subject} lies outside the repository`, undefined, `Move the ${what} into the repository`);
  if (found.type !== type) throw new InputError(`${subject} is missing`, undefined, "Correct the path");
  return found.path;
}

/** The real paths of value files. A relative path must lead to a file inside the chart. */
function valueFilesOf(names: string[], mayBeMissing: boolean | undefined, chart: string, context: Context): string[] {
  return names
    .filter((name) => !mayBeMissing || context.graph.files.find(chart, name).type !== "missing")
    .map((name) =>
      required("file", resolve(chart, name), "value file", isAbsolute(name) ? context : { ...context, root: chart }),
    );
}

/**
 * Writes a release's values into `scratch`, and returns the Helm flags that pass them. The flags' paths are relative to
 * `scratch`, because Helm splits such a flag at commas, and an absolute path may hold a comma.
 */
function writeValues(release: Release, chart: string, scratch: string, place: Place, context: Context): string[] {
  const { values, parameters } = release;
  const valueFiles = valueFilesOf(release.valueFiles, release.mayLackValueFiles, chart, context);
  const { files } = context.graph;
  const room = new Allowance(MOST_VALUES, `the values of this chart add up to more than ${MOST_VALUES / MIB} MiB`);
  for (const file of [join(chart, "values.yaml"), ...valueFiles])
    room.spend(aliasedBytesOfValues(() => files.read(file, "kubectl")));
  room.spend(aliasedBytesOfValues(() => new Source(place.file, values, "kubectl", place.line ?? 1)));
  function copy(file: string, name: string): string {
    room.spend(statSync(files.onDisk(file)).size);
    copyInto(files, file, join(scratch, name));
    return name;
  }
  writeFileSync(join(scratch, "values.yaml"), values, { mode: 0o600 });
  return [
    ...valueFiles.map((file, i) => `--values=${copy(file, `values-${i}.yaml`)}`),
    "--values=values.yaml",
    ...parameters.map(({ flag, name, value }, i) => {
      if (flag !== "set-file")
        return `--${flag}=${name}=${/^\{.*\}$/s.test(value) ? value : value.replace(/(?<!\\),/g, "\\,")}`;
      // A name with `=` or a comma could make Helm read a second file, from anywhere.
      if (!/^(?:[\w./[\]-]|\\\.)+$/.test(name))
        throw new InputError(`${shortened(name)} is not a valid name for a Helm value`);
      const [file = ""] = valueFilesOf([value], false, chart, context);
      return `--set-file=${name}=${copy(file, `parameter-${i}`)}`;
    }),
  ];
}

/**
 * Prepares the chart as Flux or Argo CD would package it: with its dependencies, and with the release's `defaults` in
 * place of values.yaml. Returns the path to give to Helm.
 */
async function prepareChart(
  stage: ChartStage,
  folder: string,
  copy: string,
  place: Place,
  context: Context,
): Promise<string> {
  const { files } = context.graph;
  const { defaults } = stage.release ?? {};
  if ("remote" in stage && !defaults) return folder;
  copyInto(files, folder, copy);
  if (files.real("file", folder)) {
    if (defaults) throw new NotFollowed("with `valuesFiles` for a packaged chart");
    return copy;
  }
  if (stage.release && "folder" in stage) await addDependencies(folder, copy, place, context);
  const values = valueFilesOf(defaults?.files ?? [], defaults?.mayBeMissing, folder, context)
    .map((file) => valuesIn(files.read(file, "kubectl")))
    .reduce(mergedMaps, {});
  if (Object.keys(values).length > 0) {
    // The copied values.yaml may be read-only, as its original is, so it is removed and not overwritten.
    rmSync(join(copy, "values.yaml"), { recursive: true, force: true });
    writeFileSync(join(copy, "values.yaml"), JSON.stringify(values));
  }
  return copy;
}

/**
 * Copies the missing dependencies into the chart's copy. `helm dependency build` is not used, since that command would
 * follow `file://` out of the repository, and would fetch a version again for each chart that needs it.
 */
async function addDependencies(top: string, topCopy: string, place: Place, context: Context): Promise<void> {
  const { files } = context.graph;
  const charts: [string, string][] = [[top, topCopy]];
  for (const [chart, copy] of charts) {
    for (const [i, dependency] of missingDependencies(chart, files).entries()) {
      const isLocal = "folder" in dependency;
      const folder = isLocal
        ? required("folder", dependency.folder, "dependency", context)
        : await fetchChart(dependency.remote, place, context);
      const destination = join(copy, "charts", `dependency-${i}`);
      copyInto(files, folder, destination);
      if (isLocal && charts.push([folder, destination]) > MOST_DEPENDENCIES)
        throw new InputError(`the chart depends on more than ${MOST_DEPENDENCIES} charts, or on itself`);
    }
  }
}

/** A library chart holds helpers for other charts, and renders nothing. */
export function isLibrary(folder: string, files: Files): boolean {
  const file = files.real("file", folder, "Chart.yaml");
  return file !== undefined && textAt(files.read(file).documents[0]?.data, "type") === "library";
}
