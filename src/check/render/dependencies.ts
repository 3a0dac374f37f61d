/**
 * A chart's dependencies. Flux and Argo CD fetch the dependencies that are missing from the chart's `charts` folder.
 */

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
    // A chart that is listed twice, under Helm aliases, may have two locked versions. Each entry's own version is used
    // then.
    const [lock, another] = locked.filter((lockEntry) => get(lockEntry, "name") === name);
    return [{ name, remote: { url, name, version: String(get(lock && !another ? lock : entry, "version") ?? "") } }];
  });
  return distinctBy(missing, (dependency) => JSON.stringify(dependency));
}

/** The chart's folder, and the folders of its `file://` dependencies, at any depth. */
export function withLocalDependencies(chart: string, files: Files): string[] {
  const folders = new Set([chart]);
  for (const folder of folders) {
    for (const dependency of attempt(() => missingDependencies(folder, files)) ?? [])
      if ("folder" in dependency) folders.add(dependency.folder);
  }
  return [...folders];
}
