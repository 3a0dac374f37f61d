/** Helpers that build each rule's example, which `portmend explain` prints. */

/** Some files, and a command that produces the rule's finding when run in a folder with those files. */
export interface Example {
  files: Record<string, string>;
  command: string;
}

export function checking(manifests: string, command = "portmend check --verbose"): Example {
  return { files: { "app.yaml": manifests }, command: `${command} app.yaml` };
}

export function restoring(before: string, after: string): Example {
  return {
    files: { "before.yaml": before, "after.yaml": after },
    command: "portmend --originals before.yaml after.yaml",
  };
}

/**
 * A kustomization of `base` and `patch`. `more` is extra text for the kustomization, placed after that patch's entry.
 */
export function patching(base: string, patch: string, more = ""): Example {
  const kustomization = `resources: [app.yaml]\npatches:\n- path: patch.yaml\n${more && `${more}\n`}`;
  return {
    files: { "app.yaml": base, "patch.yaml": patch, "kustomization.yaml": kustomization },
    command: "portmend check --verbose .",
  };
}

/** A kpt package that is fetched at `v1`, edited to `local`, and then updated to `v2`. */
export function updating(v1: string, v2: string, local: string): Example {
  const command = [
    "git init -q upstream",
    "for v in v1 v2; do cp $v.yaml upstream/app.yaml; (cd upstream; git add .; git commit -qm $v; git tag $v); done",
    'kpt pkg get "file://$PWD/upstream.git@v1" app && cp local.yaml app/app.yaml',
    "portmend update app@v2",
  ];
  return { files: { "v1.yaml": v1, "v2.yaml": v2, "local.yaml": local }, command: command.join("\n") };
}

/** `spec` is the YAML of the manifest's `spec` field, line by line. */
export function manifestOf(apiVersion: string, kind: string, spec: string[], metadata = "name: app"): string {
  const lines = spec.filter(Boolean).map((line) => `  ${line}\n`);
  return `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {${metadata}}\nspec:\n${lines.join("")}`;
}

export function serviceWith(ports: string[], spec = ""): string {
  return manifestOf("v1", "Service", [
    spec,
    ports.length > 0 ? "ports:" : "ports: []",
    ...ports.map((port) => `- ${port}`),
  ]);
}

export function podWith(ports: string[], { container = "", spec = "" } = {}): string {
  const fields = ["image: app", container, "ports:", ...ports.map((port) => `- ${port}`)].filter(Boolean);
  const lines = ["containers:", "- name: app", ...fields.map((line) => `  ${line}`), spec];
  return manifestOf("v1", "Pod", lines, "name: app, labels: {app: app}");
}

export function rolloutWith(...container: string[]): string {
  const lines = [
    "template:",
    "  spec:",
    "    containers:",
    "    - name: app",
    ...container.map((line) => `      ${line}`),
  ];
  return manifestOf("argoproj.io/v1alpha1", "Rollout", lines);
}

export function transformerIn(mode: string, runtime = "exec: {path: portmend}", spec = ""): string {
  const metadata = `name: ports, annotations: {config.kubernetes.io/function: "${runtime}"}`;
  return manifestOf("portmend.dev/v1alpha1", "PortMend", [`mode: ${mode}`, spec], metadata);
}

export const LABEL_PATCH = "apiVersion: v1\nkind: Service\nmetadata: {name: app, labels: {team: edge}}\n";
export const KUSTOMIZE_BUILD = "kustomize build --enable-alpha-plugins --enable-exec";
