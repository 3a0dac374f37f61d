/** Walks folders, and sorts what they hold into kustomizations, charts and manifests. */
import { type Dirent, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type Repository, realPathIn } from "./repository.ts";

export interface Contents {
  kustomizations: Set<string>;
  charts: Set<string>;
  /** With the folders that cannot be listed, which fail when they are read. */
  manifests: Set<string>;
}

const NEVER_WALKED = new Set([".git", "node_modules"]);

/** A folder's files and folders in order, less what git ignores. A link counts if it is to a file of the repository. */
export function entriesIn(repository: Repository, folder: string): { files: string[]; folders: string[] } {
  const entries = readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !NEVER_WALKED.has(name) && !repository.ignored.has(join(folder, name)))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const pathOf = ({ name }: Dirent): string => join(folder, name);
  const isFile = (entry: Dirent): boolean => {
    const linked = entry.isSymbolicLink() && realPathIn(repository, pathOf(entry));
    return linked ? statSync(linked).isFile() : entry.isFile();
  };
  return {
    files: entries.filter(isFile).map(pathOf),
    folders: entries.filter((entry) => entry.isDirectory()).map(pathOf),
  };
}

export function isChart(folder: string): boolean {
  return existsSync(join(folder, "Chart.yaml"));
}

/** A file that is named is a manifest whatever it looks like. */
export function contentsOf(repository: Repository, paths: Iterable<string>, kustomizationNames: string[]): Contents {
  const contents: Contents = { kustomizations: new Set(), charts: new Set(), manifests: new Set() };
  const isKustomization = (file: string): boolean => kustomizationNames.includes(basename(file));

  function walk(folder: string, isBelowChart: boolean): void {
    const isInChart = isBelowChart || isChart(folder);
    if (isInChart && !isBelowChart) contents.charts.add(folder);
    try {
      const { files, folders } = entriesIn(repository, folder);
      for (const file of files) {
        if (isKustomization(file)) contents.kustomizations.add(folder);
        else if (!isInChart && isManifest(file)) contents.manifests.add(realPathIn(repository, file) ?? file);
      }
      for (const below of folders) {
        if (!isInChart || basename(below) !== "templates") walk(below, isInChart);
      }
    } catch {
      contents.manifests.add(folder);
    }
  }

  for (const path of paths) {
    if (statSync(path).isDirectory()) walk(path, false);
    else if (isKustomization(path)) contents.kustomizations.add(dirname(path));
    else contents.manifests.add(path);
  }
  return contents;
}

/** A repository holds much YAML and JSON that is not meant for Kubernetes. One that cannot be read may be. */
export function isManifest(file: string): boolean {
  if (!/\.(?:ya?ml|json)$/i.test(file)) return false;
  try {
    // Without its zero bytes, a UTF-16 manifest is recognized here, and then refused by name.
    const text = readFileSync(file, "latin1").replaceAll("\0", "");
    return /apiVersion["']?\s*:/.test(text) && /kind["']?\s*:/.test(text);
  } catch {
    return true;
  }
}
