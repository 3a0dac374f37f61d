import type { JsonMap } from "../base/data.ts";
import type { Field } from "../manifests/field.ts";

/** What Flux or Argo CD adds to the kustomization that it builds. */
export interface Amendment {
  /** These overwrite the kustomization's own, such as its namespace. */
  fields: JsonMap;
  /** These are appended. Paths start from the kustomization's folder. */
  patches: Field[];
  components: Field[];
  /** For a folder that has no kustomization. */
  resources?: string[];
}
