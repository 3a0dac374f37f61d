/** Finds the kpt packages that `kpt live apply` deploys. */

import { dirname, isAbsolute } from "node:path";
import { get } from "../base/data.ts";
import { attempt } from "../base/errors.ts";
import { withAncestors } from "../base/paths.ts";
import type { Files } from "../yaml/read/files.ts";

/** Whether a package above the file has an inventory: in its Kptfile, or in the file that `kpt live init` writes. */
export function isInPackageWithInventory(file: string, files: Files): boolean {
  function hasInventory(folder: string): boolean {
    const kptfile = files.real("file", folder, "Kptfile");
    if (!kptfile) return false;
    if (files.real("file", folder, "resourcegroup.yaml")) return true;
    return attempt(() => get(files.read(kptfile).documents[0]?.data, "inventory")) !== undefined;
  }
  return isAbsolute(file) && withAncestors(dirname(file)).some(hasInventory);
}
