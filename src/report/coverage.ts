/** The last line of a report: what was checked, and what was not. */
const UNITS = {
  manifests: ["file", "files"],
  kustomization: ["kustomization", "kustomizations"],
  Flux: ["Flux Kustomization", "Flux Kustomizations"],
  "Argo CD": ["Argo CD source", "Argo CD sources"],
  chart: ["chart", "charts"],
  elsewhere: ["Flux or Argo CD source outside this repository", "Flux or Argo CD sources outside this repository"],
  plugin: ["Argo CD source with a plugin", "Argo CD sources with a plugin"],
  earlier: ["apply from a tree that did not build", "applies from trees that did not build"],
} as const;

export type Unit = keyof typeof UNITS;
type Counts = Partial<Record<Unit, number>>;

export interface Coverage {
  checked: Counts;
  skipped: Counts;
  failed: Counts;
}

export function formatCoverage({ checked, skipped, failed }: Coverage): string {
  const hint = skipped.chart ? " Pass --enable-helm to render charts." : "";
  const sentences = [sentence("Checked", checked), sentence("Could not check", failed), sentence("Skipped", skipped)];
  return sentences.filter(Boolean).join(" ") + hint;
}

function sentence(verb: string, counts: Counts): string {
  const byUnit = new Map(Object.entries(counts));
  const parts = Object.entries(UNITS).flatMap(([unit, [one, many]]) => {
    const count = byUnit.get(unit);
    return count ? [`${count} ${count === 1 ? one : many}`] : [];
  });
  return parts.length > 0 ? `${verb} ${parts.join(", ")}.` : "";
}
