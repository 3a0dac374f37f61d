// Resources that refer to the ports of the pods labelled `app: web`.
import { resource, workload } from "./manifests.ts";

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

export const ingress = (port, name = "web") =>
  object("networking.k8s.io/v1", "Ingress", { defaultBackend: { service: { name, port } } });
export const allowing = (...ports) => policy({ podSelector: WEB, ingress: [{ ports }] });
export const probed = (list, port, options) =>
  workload(list, { container: { readinessProbe: { tcpSocket: { port } } }, ...options });

export const route = (backend, kind = "HTTPRoute") =>
  object("gateway.networking.k8s.io/v1", kind, { rules: [{ backendRefs: [{ name: "web", ...backend }] }] });
export const traefik = (backend, kind = "IngressRoute") =>
  object("traefik.io/v1alpha1", kind, { routes: [{ services: [{ name: "web", ...backend }] }] });
export const istio = (host, number, namespace) =>
  object(
    "networking.istio.io/v1",
    "VirtualService",
    { http: [{ route: [{ destination: { host, port: { number } } }] }] },
    namespace,
  );
const called = (port) => ({ name: "web", namespace: "default", port });
export const webhook = (port, kind = "ValidatingWebhookConfiguration") => ({
  ...object("admissionregistration.k8s.io/v1", kind),
  webhooks: [{ name: "a.example.com", clientConfig: { service: called(port) } }],
});

/** Each kind of reference by number to the Service `web`. */
export const TO_SERVICE = {
  "an Ingress": (number) => ingress({ number }),
  "an HTTPRoute": (port) => route({ port }),
  "a GRPCRoute that states the defaults": (port) => route({ port, group: "", kind: "Service" }, "GRPCRoute"),
  "a TLSRoute": (port) => route({ port }, "TLSRoute"),
  "a TCPRoute in another namespace": (port) => ({
    ...route({ port, namespace: "default" }, "TCPRoute"),
    metadata: { name: "r", namespace: "edge" },
  }),
  "a route's mirror": (port) =>
    object("gateway.networking.k8s.io/v1", "HTTPRoute", {
      rules: [{ filters: [{ requestMirror: { backendRef: { name: "web", port } } }] }],
    }),
  "a validating webhook": (port) => webhook(port),
  "a mutating webhook": (port) => webhook(port, "MutatingWebhookConfiguration"),
  "a conversion webhook": (port) =>
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", {
      conversion: { webhook: { clientConfig: { service: called(port) } } },
    }),
  "an APIService": (port) => object("apiregistration.k8s.io/v1", "APIService", { service: called(port) }),
  "an IngressRoute": (port) => traefik({ port }),
  "an IngressRouteTCP": (port) => traefik({ port }, "IngressRouteTCP"),
  "a TraefikService": (port) =>
    object("traefik.containo.us/v1alpha1", "TraefikService", { weighted: { services: [{ name: "web", port }] } }),
  "a VirtualService": (port) => istio("web", port),
  "a VirtualService with a full name": (port) => istio("web.default.svc.cluster.local", port, "edge"),
};

/** Each kind of reference by number to the `web` pods, as the resources that make it. */
export const TO_POD_NUMBER = {
  "a Service's targetPort": (port) => [service(`1/TCP,targetPort:${port}`)],
  "a Service's default target": (port) => [service(`${port}/TCP`)],
  "a NetworkPolicy's ingress": (port) => [allowing({ port })],
  "a NetworkPolicy's egress": (port) => [egress([{ podSelector: WEB }], port)],
  "a Cilium policy": (port) => [
    object("cilium.io/v2", "CiliumNetworkPolicy", {
      endpointSelector: WEB,
      ingress: [{ toPorts: [{ ports: [{ port: String(port) }] }] }],
    }),
  ],
  "a Linkerd Server": (port) => [object("policy.linkerd.io/v1beta3", "Server", { podSelector: WEB, port })],
  "a PodMonitor": (portNumber) => [monitor("PodMonitor", { podMetricsEndpoints: [{ portNumber }] })],
  "a ServiceMonitor": (targetPort) => [
    service("1/TCP,targetPort:web"),
    monitor("ServiceMonitor", { endpoints: [{ targetPort }] }),
  ],
  "a PodMonitoring": (port) => [
    object("monitoring.googleapis.com/v1", "PodMonitoring", { selector: WEB, endpoints: [{ port }] }),
  ],
  "a Canary's default target": (port) => [
    object("flagger.app/v1beta1", "Canary", { targetRef: { kind: "Deployment", name: "web" }, service: { port } }),
  ],
};
