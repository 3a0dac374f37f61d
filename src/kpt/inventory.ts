/** Finds the kpt packages that `kpt live apply` deploys. */

import { dirname, isAbsolute } from "node:path";
import { get } from "../base/data.ts";
import { attempt } from "../base/errors.ts";
import { withAncestors } from "../base/paths.ts";
import type { Files } from "../yaml/read/files.ts";

/**
 * Whether the file lies in a kpt package with an inventory, in the Kptfile or in `kpt live init`'s resourcegroup.yaml.
 */
export function isInPackageWithInventory(file: string, files: Files): boolean {
  function hasInventory(folder: string): boolean {
    const kptfile = files.real("file", folder, "Kptfile");
    if (!kptfile) return false;
    if (files.real("file", folder, "resourcegroup.yaml")) return true;
    return attempt(() => get(files.read(kptfile).documents[0]?.data, "inventory")) !== undefined;
  }
  return isAbsolute(file) && withAncestors(dirname(file)).some(hasInventory);
}
