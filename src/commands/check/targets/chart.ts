/** Renders a chart with `helm template`. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { textAt } from "../../../base/data.ts";
import { InputError, type Place } from "../../../base/errors.ts";
import { decode } from "../../../manifests/files.ts";
import type { Resource } from "../../../manifests/resources.ts";
import type { Source } from "../../../manifests/source.ts";
import type { Release } from "../../../repository/sync.ts";
import { type Context, filesOf } from "./target.ts";

const DEFAULTS: Release = { name: "release", namespace: undefined, valueFiles: [], values: "", flags: [] };

const HELM_FLAGS = {
  "helm-command": { type: "string" },
  "helm-kube-version": { type: "string" },
  "helm-api-versions": { type: "string", multiple: true },
} as const;

/** It holds helpers for other charts, and renders nothing. */
export function isLibrary(folder: string, context: Context): boolean {
  const [chart] = filesOf(context).read(join(folder, "Chart.yaml")).documents;
  return textAt(chart?.data, "type") === "library";
}

export async function renderChart(
  folder: string,
  release: Release | undefined,
  { flags, workspace }: Context,
): Promise<Source> {
  const { name, namespace, valueFiles, values, flags: parameters } = release ?? DEFAULTS;
  const given = parseArgs({ args: flags, options: HELM_FLAGS, strict: false }).values;
  const inline = join(workspace.folder(), "values.yaml");
  writeFileSync(inline, values, { mode: 0o600 });
  const { code, stdout, stderr } = await workspace.run(String(given["helm-command"] ?? "helm"), [
    "template",
    ...(namespace ? [`--namespace=${namespace}`] : []),
    ...(given["helm-kube-version"] ? [`--kube-version=${given["helm-kube-version"]}`] : []),
    ...(given["helm-api-versions"] ?? []).map((version) => `--api-versions=${version}`),
    ...[...valueFiles, inline].map((file) => `--values=${file}`),
    ...parameters,
    ...["--", name, folder],
  ]);
  if (code !== 0) throw new InputError(`Helm cannot render this chart${causeIn(stderr)}`);
  return decode(stdout, "Helm's output");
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

/** Helm names the template above each document, starting with the chart's name. Its lines are not the output's. */
export function templateOf({ piece }: Resource, folder: string): Place {
  const [, template = "Chart.yaml"] = /^# Source: [^/]+\/(templates\/.+)/m.exec(piece.text) ?? [];
  return { file: join(folder, template) };
}
