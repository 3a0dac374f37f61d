export const HELP = `portmend restores the Kubernetes ports that patch tools drop, clone or ignore.

Usage
  portmend [restore] [FILE...]   Restore lost ports, then make protocols explicit
  portmend record [FILE...]      Note each list's originals, for a later restore

With no arguments portmend is a KRM function. Input is stdin unless files are
named, and comes out as it went in: a ResourceList, YAML, a List or JSON.

Options
  --originals FILE          Manifests from before the patches (repeatable)
  --config FILE             A PortMend
  --aliases keep|merge      merge keeps one entry for each number and protocol
  --no-explicit-protocols   Do not add protocol: TCP
  -q, --quiet               Keep all but errors off stderr
  -h, --help                Show this text
  --version                 Show the version

Function config
  apiVersion: portmend.dev/v1alpha1
  kind: PortMend
  metadata: {name: ports}
  spec: {mode: restore, aliases: keep, explicitProtocols: true, quiet: false}
  mode is restore, record or check. A ConfigMap can hold the same four settings.

Exit codes
  0 done, 1 an error finding, 2 bad usage, config or input
`;
