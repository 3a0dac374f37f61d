/** Finds a container function whose `spec.kustomization` names another kustomization than the one that lists it. */

import { posix } from "node:path";
import { slashed, withAncestors } from "../../base/paths.ts";
import { serviceWith, transformerIn } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import type { Files } from "../../yaml/read/files.ts";
import { KUSTOMIZATION_NAMES } from "../load/graph.ts";
import { partsOf, type Tree } from "../load/tree.ts";

export const WRONG_KUSTOMIZATION: Rule = {
  id: "wrong-kustomization",
  severity: { restore: "warning", check: "error" },
  meaning: "The function's `spec.kustomization` seems to name a folder other than the one that lists the function",
  remedy: "Set `spec.kustomization` to the folder that lists the function, by its path in the function's container",
  explanation:
    "In a container, the function learns from `spec.kustomization` which folder lists it. If the config is copied " +
    "to another overlay and still names the first overlay, the function follows the wrong patches.",
  example: {
    files: {
      "app/app.yaml": serviceWith(["{name: web, port: 80}"]),
      "app/kustomization.yaml": "resources: [app.yaml]\n",
      "prod/kustomization.yaml": "resources: [../app]\ntransformers: [ports.yaml]\n",
      "prod/ports.yaml": transformerIn("restore", "container: {image: portmend}", "kustomization: /repo/app"),
    },
    command: "portmend check .",
  },
};

/** A config that was copied from one overlay to another makes the function follow the first overlay's patches. */
export function wrongKustomizations({ layers, files }: Tree): Finding[] {
  return layers.flatMap((layer) =>
    partsOf([layer]).flatMap(({ step }): Finding[] => {
      if (step.type !== "function" || step.runtime !== "container" || !step.seesPatches) return [];
      const named = step.settings.kustomization ?? "";
      const better = betterFit(named, layer.folder, files);
      if (!better) return [];
      const [listing, followed] = [layer.folder, better.folder].map((folder) => slashed(better.mounted, folder) || ".");
      return [
        {
          rule: WRONG_KUSTOMIZATION,
          message:
            `spec.kustomization is ${named}, so the function follows the patches of ${followed}, ` +
            `but is listed in ${listing}`,
          remedy: `Set spec.kustomization to ${posix.join(better.mountPoint, listing ?? "")}`,
          place: step.config.at(step.config.at("kind").text === "ConfigMap" ? "data" : "spec", "kustomization").place,
          key: layer.folder,
        },
      ];
    }),
  );
}

interface Fit {
  /** The kustomization that the path names, if `mounted` is what the container has at `mountPoint`. */
  folder: string;
  mounted: string;
  mountPoint: string;
}

/**
 * The kustomization whose folder shares the longest ending with `path`. Undefined if that folder is `listing`, which
 * lists the function. The mounted folder must hold `listing`, so each ancestor of `listing` is tried. The first part of
 * `path` is the mount point, and says nothing about the tree.
 */
function betterFit(path: string, listing: string, files: Files): Fit | undefined {
  const segments = posix.resolve("/", path).split("/").filter(Boolean);
  const names = KUSTOMIZATION_NAMES.includes(segments.at(-1) ?? "") ? segments.slice(0, -1) : segments;
  const isKustomization = (folder: string): boolean =>
    KUSTOMIZATION_NAMES.some((name) => files.real("file", folder, name));
  for (let start = 1; start < names.length; start++) {
    const fits = withAncestors(listing).flatMap((mounted): Fit[] => {
      const folder = files.real("folder", mounted, ...names.slice(start));
      const mountPoint = posix.join("/", ...names.slice(0, start));
      return folder && isKustomization(folder) ? [{ folder, mounted, mountPoint }] : [];
    });
    if (fits.length > 0) return fits.some(({ folder }) => folder === listing) ? undefined : fits[0];
  }
  return undefined;
}
