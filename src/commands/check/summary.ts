/** Gathers what became of each target, and keeps no more of it than the report needs. */

import { mapAt } from "../../base/data.ts";
import { isInside } from "../../base/paths.ts";
import type { Finding } from "../../findings/finding.ts";
import { MissingProgram } from "../../kustomize/workspace.ts";
import { Piece, Source } from "../../manifests/source.ts";
import type { Coverage, Unit } from "../../report/coverage.ts";
import { distinct } from "./distinct.ts";
import type { Examined } from "./examine.ts";
import { type Context, folderOf, placeOfTarget, type Target } from "./target.ts";

export interface Report {
  /** Each has the real path of a file of the user's, where it has a place. */
  findings: Finding[];
  coverage: Coverage;
}

interface Result {
  findings: Finding[];
  hasFailed: boolean;
  hasInventory: boolean;
}

const NO_TEXT = new Piece(new Source("", ""), "", () => 0);

export class Summary {
  readonly #targets: Target[];
  readonly #context: Context;
  readonly #results = new Map<Target, Result>();
  readonly #coverage: Coverage = { checked: {}, skipped: {}, failed: {} };

  constructor(targets: Target[], context: Context) {
    this.#targets = targets;
    this.#context = context;
  }

  get done(): number {
    return this.#results.size;
  }

  add(target: Target, examined: Examined, findings: Finding[]): void {
    const hasFailed = examined.type === "failed";
    // A program that is missing is no file's fault, and is told once.
    const isPlaceless = hasFailed && examined.error instanceof MissingProgram;
    const placed = isPlaceless ? findings : findings.map((finding) => this.#inUsersFiles(finding, target));
    this.#results.set(target, { findings: placed.map(detached), hasFailed, hasInventory: "inventory" in examined });

    if (examined.type !== "manifests") {
      const isSkipped = examined.type === "skipped";
      this.#count(
        hasFailed ? "failed" : isSkipped ? "skipped" : "checked",
        isSkipped ? target.recipe.type : unitOf(target),
        1,
      );
      return;
    }
    const piped = !target.sync && this.#context.piped ? 1 : 0;
    this.#count("failed", "manifests", examined.unread);
    if (target.sync) this.#count("checked", unitOf(target), 1);
    else this.#count("checked", "manifests", target.uses.manifests.size - examined.unread + piped);
  }

  /** For a target whose earlier manifests cannot be built. */
  addUnforeseen(): void {
    this.#count("skipped", "earlier", 1);
  }

  report(): Report {
    const results = this.#targets.flatMap((target) => {
      const result = this.#results.get(target);
      return result ? [{ target, ...result }] : [];
    });
    const brokenLayers = new Set(
      results.filter(({ target, hasFailed }) => hasFailed && !target.isDeployed).map(({ target }) => folderOf(target)),
    );
    const isConsequence = (target: Target): boolean =>
      [...target.uses.layers].some(
        (folder) => brokenLayers.has(folder) && (target.isDeployed || folder !== folderOf(target)),
      );
    const inputs = results
      .filter(({ target, hasFailed }) => !hasFailed || !isConsequence(target))
      .filter(({ findings, hasInventory }) => hasInventory || findings.length > 0);
    return { findings: distinct(inputs.map(({ findings }) => findings)), coverage: this.#coverage };
  }

  #count(fate: keyof Coverage, unit: Unit, count: number): void {
    if (count > 0) this.#coverage[fate][unit] = (this.#coverage[fate][unit] ?? 0) + count;
  }

  /** What has no file of the user's, such as a remote base's resource, is told at the target. */
  #inUsersFiles(finding: Finding, target: Target): Finding {
    const { place } = finding;
    const isUsers = place && !isInside(this.#context.workspace.root, place.file);
    return isUsers ? finding : { ...finding, place: placeOfTarget(target) };
  }
}

function unitOf({ sync, recipe }: Target): Unit {
  return sync?.controller ?? recipe.type;
}

/** A report only names the resource, which would otherwise keep its target's whole output in memory. */
function detached(finding: Finding): Finding {
  if (!finding.resource) return finding;
  const { apiVersion = null, kind = null, metadata } = finding.resource.data;
  const { name = null, generateName = null, namespace = null } = mapAt(metadata);
  const data = structuredClone({ apiVersion, kind, metadata: { name, generateName, namespace } });
  return { ...finding, resource: { data, piece: NO_TEXT, root: [] } };
}
