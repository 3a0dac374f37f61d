/**
 * Completes the `not-checked` findings. Each gets a kind of cause, and is marked `walked` if the failure lies in a file
 * or tree that the user did not name and that no change reaches.
 */

import { dirname } from "node:path";
import { type FailureKind, formatPlace } from "../base/errors.ts";
import type { Finding } from "../kubernetes/findings/finding.ts";
import { hasKustomizationName, type Reads, readsAnyOf } from "../kustomize/load/graph.ts";
import type { Files } from "../yaml/read/files.ts";
import type { Checked } from "./check.ts";
import { WITHOUT_API_VERSIONS } from "./render/chart-failure.ts";
import { type Deployable, WITHOUT_HELM } from "./render/deployable.ts";
import { chartOf, filesOf } from "./render/stages.ts";
import { FAILURES, NOT_CHECKED } from "./rules/unchecked.ts";
import type { ToCheck } from "./since/since.ts";

/** The kind of cause for an error that states neither a kind nor a remedy, by the deployable's first stage. */
const KINDS_OF_STAGES = { files: "file", kustomization: "kustomize", chart: "chart" } as const;

/** The reasons for skipping a deployable that a flag would remove, each with its kind of cause. */
const MISSING_FLAGS = new Map<string, FailureKind>([
  [WITHOUT_HELM, "helm flag"],
  [WITHOUT_API_VERSIONS, "cluster flag"],
]);

export class Failures {
  /** The paths that the user named. Naming a kustomization file names its folder too. */
  readonly #named: Set<string>;
  readonly #readsNamedFile: (reads: Reads) => boolean;
  readonly #readsChange: ToCheck["readsChange"];

  /** `paths` are the real paths of what the user named. */
  constructor(paths: string[], readsChange: ToCheck["readsChange"], files: Files) {
    this.#named = new Set(paths.flatMap((path) => (hasKustomizationName(path) ? [path, dirname(path)] : path)));
    this.#readsNamedFile = readsAnyOf(paths.filter((path) => !hasKustomizationName(path) && files.real("file", path)));
    this.#readsChange = readsChange;
  }

  /**
   * Adds the kind of cause and the circumstance to a `not-checked` finding. Any other finding is returned unchanged.
   */
  judged(finding: Finding, { deployable, status }: Checked): Finding {
    if (finding.rule !== NOT_CHECKED) return finding;
    const [stage] = deployable.stages;
    const failure = finding.failure ?? (stage && !finding.remedy ? KINDS_OF_STAGES[stage.type] : "other");
    // Among plain manifests a failure concerns one file, and not the whole deployable.
    const file = status === "checked" && filesOf(deployable) ? finding.place?.file : undefined;
    const isAsked = this.#isNamed(deployable, file) || this.#readsChange?.(deployable, file);
    const { remedy = FAILURES[failure].remedy } = finding;
    return { ...finding, failure, remedy, circumstance: isAsked || failure === "program" ? undefined : "walked" };
  }

  /** The finding for a deployable that was skipped, if a flag would get it checked. */
  forWantOfFlag(checked: Checked): Finding | undefined {
    if (checked.status !== "skipped") return undefined;
    const failure = MISSING_FLAGS.get(checked.reason);
    const { noun, declaredAt } = checked.deployable;
    const place = { ...declaredAt, written: undefined };
    const message = `skipped this ${noun} ${checked.reason}`;
    return failure && this.judged({ rule: NOT_CHECKED, message, place, key: formatPlace(place), failure }, checked);
  }

  #isNamed(deployable: Deployable, file: string | undefined): boolean {
    const { folder, reads, object } = deployable;
    if (file) return this.#named.has(file) || (object !== undefined && this.#named.has(object.place.file));
    if (filesOf(deployable)?.piped) return true;
    const isInFolder = reads.layers.has(folder) || "folder" in (chartOf(deployable) ?? {});
    return (isInFolder && this.#named.has(folder)) || this.#readsNamedFile(reads);
  }
}
