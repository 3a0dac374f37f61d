/** Sorts the paths given to `check` into kustomizations to build and manifests to read. */
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Files } from "../kustomize/files.ts";
import { isComponent, KUSTOMIZATION_NAMES, kustomizationFiles, readKustomization } from "../kustomize/kustomization.ts";

export interface Found {
  kustomizations: string[];
  files: string[];
}

export function sortPaths(paths: string[]): Found {
  const found: Found = { kustomizations: [], files: [] };
  for (const path of paths) {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isFile() && KUSTOMIZATION_NAMES.includes(basename(path))) found.kustomizations.push(dirname(path));
    else if (!stats?.isDirectory()) found.files.push(path);
    else if (kustomizationFiles(path).length > 0) found.kustomizations.push(path);
    else walk(path, false, found);
  }
  return { kustomizations: [...new Set(found.kustomizations)], files: [...new Set(found.files)] };
}

/** Files below a kustomization are its resources and patches, and mean something only once it is built. */
function walk(folder: string, belowKustomization: boolean, found: Found): void {
  if (existsSync(join(folder, "Chart.yaml"))) return;
  const isKustomization = kustomizationFiles(folder).length > 0;
  if (isKustomization && !isComponent(readKustomization(folder, new Files()))) found.kustomizations.push(folder);
  const owned = belowKustomization || isKustomization;
  const entries = readdirSync(folder, { withFileTypes: true }).filter(
    ({ name }) => !name.startsWith(".") && name !== "node_modules",
  );
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) walk(path, owned, found);
    else if (!owned && isManifest(path)) found.files.push(path);
  }
}

/** A repository holds much YAML and JSON that is not meant for Kubernetes. */
function isManifest(path: string): boolean {
  if (!/\.(?:ya?ml|json)$/i.test(path) || !statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
  // Without its zero bytes, a UTF-16 manifest is recognized here, and then refused by name.
  return /apiVersion["']?\s*:/.test(readFileSync(path, "latin1").replaceAll("\0", ""));
}
