/** The charts that a chart depends on. Flux and Argo CD add those that its `charts` folder lacks. */

import { distinctBy, get, type Json, listAt, textAt } from "../../base/data.ts";
import { attempt } from "../../base/errors.ts";
import type { Files } from "../../yaml/read/files.ts";
import type { RemoteChart } from "./deployable.ts";

type Dependency = { name: string } & ({ folder: string } | { remote: RemoteChart });

export function missingDependencies(chart: string, files: Files): Dependency[] {
  const listedIn = (...names: string[]): Json[] =>
    names
      .flatMap((name) => files.real("file", chart, name) ?? [])
      .flatMap((file) => listAt(files.read(file, "kubectl").documents[0]?.data, "dependencies"));
  const locked = listedIn("Chart.lock", "requirements.lock");
  const subcharts = files.real("folder", chart, "charts");
  const present = (subcharts ? files.names(subcharts) : []).map((name) => name.replace(/-v?\d+\.\d+\.\d+.*\.tgz$/, ""));
  const missing = listedIn("Chart.yaml", "requirements.yaml").flatMap((entry): Dependency[] => {
    const [name = "", url = ""] = [textAt(entry, "name"), textAt(entry, "repository")];
    if (present.includes(name) || !url) return [];
    if (url.startsWith("file://")) return [{ name, folder: files.find(chart, url.slice("file://".length)).path }];
    // A chart that is listed twice, under aliases, has a version of its own each time.
    const [lock, another] = locked.filter((one) => get(one, "name") === name);
    return [{ name, remote: { url, name, version: String(get(lock && !another ? lock : entry, "version") ?? "") } }];
  });
  return distinctBy(missing, (dependency) => JSON.stringify(dependency));
}

/** The chart, and each folder that it names by `file://`, at any depth. */
export function withLocalDependencies(chart: string, files: Files): string[] {
  const folders = new Set([chart]);
  for (const folder of folders) {
    for (const dependency of attempt(() => missingDependencies(folder, files)) ?? [])
      if ("folder" in dependency) folders.add(dependency.folder);
  }
  return [...folders];
}
