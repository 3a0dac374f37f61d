/** A PortMend that is listed as a transformer, and whose config does not fit its place. */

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
  meaning: "A container's `spec.kustomization` fits another kustomization better than the one that lists it",
  remedy: "Set `spec.kustomization` to the folder that lists the function, as the container sees it",
  explanation:
    "A container is told which folder lists it. When its config is copied to another overlay and still names the " +
    "first, it follows the wrong patches.",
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

/** A config that was copied from one overlay to another makes the function follow the first one's patches. */
export function wrongKustomizations({ layers, files }: Tree): Finding[] {
  return layers.flatMap((layer) =>
    partsOf([layer]).flatMap(({ step }): Finding[] => {
      if (step.type !== "function" || step.runtime !== "container" || !step.seesPatches) return [];
      const named = step.settings.kustomization ?? "";
      const better = betterFit(named, layer.folder, files);
      if (!better) return [];
      const [own, other] = [layer.folder, better.folder].map((folder) => slashed(better.mounted, folder) || ".");
      return [
        {
          rule: WRONG_KUSTOMIZATION,
          message: `spec.kustomization is ${named}, so the function follows the patches of ${other}, but ${own} lists it`,
          remedy: `Set it to ${posix.join(better.mountPoint, own ?? "")}`,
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
 * The kustomization that shares the longest end with the path, unless that is `own`. What is mounted must hold `own`,
 * so it is looked for from each folder above. The path's first name is the mount's, and says nothing about the tree.
 */
function betterFit(path: string, own: string, files: Files): Fit | undefined {
  const all = posix.resolve("/", path).split("/").filter(Boolean);
  const names = KUSTOMIZATION_NAMES.includes(all.at(-1) ?? "") ? all.slice(0, -1) : all;
  const isKustomization = (folder: string): boolean =>
    KUSTOMIZATION_NAMES.some((name) => files.real("file", folder, name));
  for (let start = 1; start < names.length; start++) {
    const fits = withAncestors(own).flatMap((mounted): Fit[] => {
      const folder = files.real("folder", mounted, ...names.slice(start));
      const mountPoint = posix.join("/", ...names.slice(0, start));
      return folder && isKustomization(folder) ? [{ folder, mounted, mountPoint }] : [];
    });
    if (fits.length > 0) return fits.some(({ folder }) => folder === own) ? undefined : fits[0];
  }
  return undefined;
}
