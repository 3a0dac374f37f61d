/** The built-in kinds that hold a port, and are neither a Service nor a workload. Only `check` looks at these. */
export type Holding = "policy ports" | "backend" | "endpoints ports" | "slice ports" | "called service";

export interface OtherKind {
  group: string;
  kind: string;
  /** Dotted paths. `*` is each item of a list. */
  paths: string[];
  holds: Holding;
}

export const INGRESS_BACKENDS = ["spec.defaultBackend.service", "spec.rules.*.http.paths.*.backend.service"];

const WEBHOOKS = ["webhooks.*.clientConfig.service"];
const ADMISSION = "admissionregistration.k8s.io";

// biome-ignore format: one kind a line
export const OTHER_KINDS: OtherKind[] = [
  { group: "networking.k8s.io", kind: "NetworkPolicy", paths: ["spec.ingress.*.ports", "spec.egress.*.ports"], holds: "policy ports" },
  { group: "networking.k8s.io", kind: "Ingress", paths: INGRESS_BACKENDS, holds: "backend" },
  { group: "", kind: "Endpoints", paths: ["subsets.*.ports"], holds: "endpoints ports" },
  { group: "discovery.k8s.io", kind: "EndpointSlice", paths: ["ports"], holds: "slice ports" },
  { group: ADMISSION, kind: "MutatingWebhookConfiguration", paths: WEBHOOKS, holds: "called service" },
  { group: ADMISSION, kind: "ValidatingWebhookConfiguration", paths: WEBHOOKS, holds: "called service" },
  { group: "apiregistration.k8s.io", kind: "APIService", paths: ["spec.service"], holds: "called service" },
  { group: "apiextensions.k8s.io", kind: "CustomResourceDefinition", paths: ["spec.conversion.webhook.clientConfig.service"], holds: "called service" },
];
