// The benchmark's input, shaped like real manifests.
import { parse } from "yaml";

const range = (count) => Array.from({ length: count }, (_, i) => i);
const times = (count, make) => range(count).map(make).join("");
const indented = (text, spaces) => text.replace(/^(?=.)/gm, " ".repeat(spaces));

const metadata = (i) => `metadata:
  name: app-${i}
  namespace: team-${i % 100}`;

const labelled = (i) => `${metadata(i)}
  labels:
    app: app-${i}`;

export const service = (i) => `apiVersion: v1
kind: Service
${labelled(i)}
spec:
  type: ClusterIP
  selector:
    app: app-${i}
  ports:
  - name: http
    port: 80
    targetPort: http
`;

const account = (i) => `apiVersion: v1
kind: ServiceAccount
${metadata(i)}
`;

const deployment = (i) => `apiVersion: apps/v1
kind: Deployment
${labelled(i)}
spec:
  selector:
    matchLabels:
      app: app-${i}
  template:
    metadata:
      labels:
        app: app-${i}
    spec:
      serviceAccountName: app-${i}
      securityContext:
        fsGroup: 1000
        runAsNonRoot: true
        runAsUser: 1000
      containers:
      - name: server
        image: example.com/team-${i % 100}/app-${i}:v1.2.3
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        ports:
        - name: http
          containerPort: 8080
        env:
${times(7, (n) => `        - name: PEER_${n}_ADDRESS\n          value: "app-${n}:80"\n`)}        readinessProbe:
          periodSeconds: 5
          httpGet:
            path: /ready
            port: http
        livenessProbe:
          tcpSocket:
            port: 8080
        resources:
          requests:
            cpu: 100m
            memory: 64Mi
          limits:
            memory: 128Mi
`;

const property = (n) => `field${n}:
  description: |-
    ${"A sentence that says what this field is for, at the length that schemas have. ".repeat(2).trim()}
  type: object
  properties:
    name:
      type: string
    ports:
      type: array
      items:
        type: integer
`;

const definition = (i) => `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kind${i}s.example.com
spec:
  group: example.com
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
${indented(times(200, property), 10)}`;

/** A Deployment, a Service and a ServiceAccount in turn. */
export const workloads = (count) => range(count).map((i) => [deployment, service, account][i % 3](Math.floor(i / 3)));

/** Install bundles: nearly all of their bytes are CustomResourceDefinitions. */
export const bundles = (count) => [...range(count).map(definition), ...workloads(count * 4)];

export const asStream = (documents) => documents.map((text) => `---\n${text}`).join("");

export function asResourceList(documents) {
  const items = documents.map((text) => `-${indented(text, 2).slice(1)}`);
  return `apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n${items.join("")}`;
}

/** As `kubectl get -o json` prints it. */
export function asJsonList(documents) {
  return JSON.stringify({ apiVersion: "v1", items: documents.map((text) => parse(text)), kind: "List" }, null, 4);
}
