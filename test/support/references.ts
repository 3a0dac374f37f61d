// Resources that refer to the ports of the pods labelled `app: web`.
import { resource } from "./manifests.ts";

export const WEB = { matchLabels: { app: "web" } };
export const object = (apiVersion, kind, spec, namespace) => ({
  apiVersion,
  kind,
  metadata: { name: "r", namespace },
  spec,
});
export const policy = (spec) => object("networking.k8s.io/v1", "NetworkPolicy", spec);
export const monitor = (kind, spec, namespace) =>
  object("monitoring.coreos.com/v1", kind, { selector: WEB, ...spec }, namespace);
export const service = (list, more) =>
  resource("Service", list, { name: "web", labels: { app: "web" }, spec: { selector: { app: "web" } }, ...more });
export const egress = (to, port) => policy({ egress: [{ to, ports: [{ port }] }] });
