/**
 * Where the readers of Kubernetes tools differ. kubectl reads a bare `yes`, `on` or `n` as a boolean, and lets a merge
 * key override the keys above it. kustomize reads the first as text, and lets a mapping's own keys win.
 */
export type Dialect = "kubectl" | "kustomize";

const SENT_BY_KUSTOMIZE = /kustomize\.config\.k8s\.io\/id["']?:/;

/** kustomize quotes what it takes for text before kubectl sees it, so its reading of its own items is final. */
export function dialectOf(text: string, usual: Dialect): Dialect {
  return SENT_BY_KUSTOMIZE.test(text) ? "kustomize" : usual;
}
