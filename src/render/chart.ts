/** Renders a chart with the user's `helm template`. */

import { writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { textAt } from "../base/data.ts";
import { InputError, type Place } from "../base/errors.ts";
import { removeFolder } from "../base/workspace.ts";
import { flagValues } from "../kustomize/run.ts";
import { copyInto } from "../kustomize/trace/mirror.ts";
import type { Files } from "../yaml/read/files.ts";
import type { Resource } from "../yaml/read/resources.ts";
import type { Context, Release, Stage } from "./deployable.ts";

export interface RenderedChart {
  /** The file in the workspace that holds its resources. */
  output: string;
  templateOf(resource: Resource): Place;
}

const DEFAULTS: Release = { name: "release", namespace: undefined, valueFiles: [], values: "", flags: [] };
/** A template can loop for as long as it likes. */
const TIMEOUT_SECONDS = 120;

export async function renderChart(
  { folder, release = DEFAULTS }: Extract<Stage, { type: "chart" }>,
  context: Context,
): Promise<RenderedChart> {
  const {
    flags,
    workspace,
    graph: { files },
  } = context;
  const { name, namespace, valueFiles, values } = release;
  const scratch = workspace.folder();
  const [copy, inline, output] = [join(scratch, "chart"), join(scratch, "values.yaml"), join(scratch, "output.yaml")];
  copyInto(files, folder, copy);
  writeFileSync(inline, values, { mode: 0o600 });
  const args = [
    "template",
    ...(namespace ? [`--namespace=${namespace}`] : []),
    ...flagValues(flags, "helm-kube-version").map((version) => `--kube-version=${version}`),
    ...flagValues(flags, "helm-api-versions").map((version) => `--api-versions=${version}`),
    ...release.flags,
    // Helm parts a path at its commas, so it gets copies.
    ...valueFiles.map((file, i) => {
      copyInto(files, file, join(scratch, `${i}.yaml`));
      return `--values=${i}.yaml`;
    }),
    ...["--values=values.yaml", "--", name, copy],
  ];
  const { code, stdout, stderr } = await workspace.run(helmCommand(flags), args, {
    cwd: scratch,
    timeoutSeconds: TIMEOUT_SECONDS,
  });
  removeFolder(copy);
  if (code !== 0) throw new InputError(`Helm cannot render this chart${causeIn(stderr)}`);
  writeFileSync(output, stdout, { mode: 0o600 });
  // Helm names the template above each document, starting with the chart's name. Its lines are not the output's.
  function templateOf({ document }: Resource): Place {
    const [, template = "Chart.yaml"] = /^# Source: [^/]+\/(templates\/.+)/m.exec(document.text) ?? [];
    return { file: join(folder, template) };
  }
  return { output, templateOf };
}

function helmCommand(flags: string[]): string {
  const command = flagValues(flags, "helm-command").at(-1) ?? "helm";
  return basename(command) === command ? command : resolve(command);
}

/** It holds helpers for other charts, and renders nothing. */
export function isLibrary(folder: string, files: Files): boolean {
  return textAt(files.read(join(folder, "Chart.yaml")).documents[0]?.data, "type") === "library";
}

/** A template's own message may quote a value, so only its place is passed on. */
function causeIn(stderr: string): string {
  if (/missing in charts\/ directory/.test(stderr))
    return ": its dependencies are missing, which `helm dependency build` fetches";
  if (/requires kubeVersion/.test(stderr)) return ": it needs another --helm-kube-version";
  if (/values don't meet the specifications/.test(stderr)) return ": the values do not meet its schema";
  const [template] = /[\w./-]+\/templates\/[\w./-]+(?::\d+)?/.exec(stderr) ?? [];
  return template ? `: it fails at ${template}` : "";
}
