/** Gathers what became of each target, and keeps no more of it than the report needs. */

import { existsSync } from "node:fs";
import { mapAt } from "../../../base/data.ts";
import { isInside } from "../../../base/paths.ts";
import type { Finding } from "../../../findings/finding.ts";
import { homeOf } from "../../../kustomize/places.ts";
import { MissingProgram } from "../../../kustomize/workspace.ts";
import { Piece, Source } from "../../../manifests/source.ts";
import type { Coverage, Unit } from "../../../report/coverage.ts";
import { distinct } from "./distinct.ts";
import { type Examined, locatedIn } from "./examine.ts";
import { type Context, LOOSE_MANIFESTS, placeOfTarget, type Target } from "./target.ts";

export interface Report {
  /** Each has the real path of a file of the user's, where it has a place. */
  findings: Finding[];
  coverage: Coverage;
}

const NO_TEXT = new Piece(new Source("", ""), "", () => 0);

export class Summary {
  readonly #targets: Target[];
  readonly #context: Context;
  readonly #findings = new Map<Target, Finding[]>();
  readonly #failed = new Set<Target>();
  /** The deployed targets whose resources were read. */
  readonly #judged = new Set<Target>();
  readonly #coverage: Coverage = { checked: {}, skipped: {}, failed: {} };

  constructor(targets: Target[], context: Context) {
    this.#targets = targets;
    this.#context = context;
  }

  get done(): number {
    return this.#findings.size;
  }

  add(target: Target, examined: Examined): void {
    const findings = locatedIn(examined, examined.findings);
    // A program that is missing is no file's fault, and is told once.
    const isPlaceless = examined.type === "failed" && examined.error instanceof MissingProgram;
    const placed = isPlaceless ? findings : findings.map((finding) => this.#inUsersFiles(finding, target));
    this.#findings.set(target, placed.map(detached));
    if (examined.type === "failed") this.#failed.add(target);
    if (target.isDeployed && "inventory" in examined) this.#judged.add(target);
    this.#countIn(target, examined);
  }

  /** For a target whose earlier manifests cannot be built. */
  addUnforeseen(): void {
    this.#count("skipped", "earlier", 1);
  }

  /** `isExplained` tells the failures that another target's finding stands for. */
  report(isExplained: (target: Target) => boolean): Report {
    const inputs = this.#targets
      .filter((target) => !this.#failed.has(target) || !isExplained(target))
      .flatMap((target) => {
        const findings = this.#findings.get(target) ?? [];
        return findings.length > 0 || this.#judged.has(target) ? [findings] : [];
      });
    return { findings: distinct(inputs), coverage: this.#coverage };
  }

  #countIn({ id, sync, recipe, uses }: Target, examined: Examined): void {
    const unit = sync?.controller ?? recipe.type;
    if (examined.type === "skipped") {
      this.#count("skipped", recipe.type, 1);
    } else if (examined.type === "manifests") {
      const piped = id === LOOSE_MANIFESTS && this.#context.piped ? 1 : 0;
      this.#count("failed", "manifests", examined.unread);
      this.#count("checked", unit, sync ? 1 : uses.manifests.size - examined.unread + piped);
    } else {
      this.#count(examined.type === "failed" ? "failed" : "checked", unit, 1);
    }
  }

  #count(fate: keyof Coverage, unit: Unit, count: number): void {
    if (count > 0) this.#coverage[fate][unit] = (this.#coverage[fate][unit] ?? 0) + count;
  }

  /** What has no file of the user's, such as a remote base's resource, is told at the target. */
  #inUsersFiles(finding: Finding, target: Target): Finding {
    const { place } = finding;
    if (place && target.recipe.type === "manifests") return finding;
    const isUsers = place && !isInside(this.#context.workspace.root, place.file) && existsSync(place.file);
    // A fault of a whole folder is told at its kustomization.
    return {
      ...finding,
      place: isUsers ? { ...place, file: place.line ? place.file : homeOf(place.file) } : placeOfTarget(target),
    };
  }
}

/** A report only names the resource, which would otherwise keep its target's whole output in memory. */
function detached(finding: Finding): Finding {
  if (!finding.resource) return finding;
  const { apiVersion = null, kind = null, metadata } = finding.resource.data;
  const { name = null, generateName = null, namespace = null } = mapAt(metadata);
  const data = structuredClone({ apiVersion, kind, metadata: { name, generateName, namespace } });
  return { ...finding, resource: { data, piece: NO_TEXT, root: [] } };
}
