export const HELP = `portmend restores the Kubernetes ports that patch tools drop, clone or ignore.

Usage
  portmend [restore] [FILE...]   Restore lost ports, then make protocols explicit
  portmend record [FILE...]      Note each list's originals, for a later restore
  portmend check [PATH...]       Report what is lost or invalid; change nothing
  portmend build [DIR] [FLAGS]   kustomize build, with the ports that were meant
  portmend heal [FILE...]        Print kubectl patches that repair live objects

With no arguments portmend is a KRM function. Input is stdin unless files are
named, and comes out as it went in: a ResourceList, YAML, a List or JSON.

Options
  --originals FILE            Manifests from before the patches (repeatable)
  --config FILE               A PortMend
  --aliases keep|merge        merge keeps one entry for each number and protocol
  --no-explicit-protocols     Do not add protocol: TCP
  -q, --quiet                 Show errors only
  --format FORMAT             check: text, json, github or sarif
  --verbose                   check: list the info findings too
  --exclude GLOB              check: leave these paths out (repeatable)
  --against FILE              check: foresee the apply onto these manifests or live objects
                              heal: the manifests from before the last apply
  --since REF                 check: foresee the apply from that git commit
  --strict                    check: warnings fail too
  --reopen                    heal: also undo what may be a hand edit
  -h, --help, --version
build and check pass kustomize's flags on, such as --enable-helm; build also -o.

Function config (a ConfigMap can hold the first four settings)
  apiVersion: portmend.dev/v1alpha1
  kind: PortMend
  metadata: {name: ports}
  spec:
    mode: restore             # or record, check
    aliases: keep             # or merge
    explicitProtocols: true
    quiet: false
    originals: [{kind: Service, name: dns, ports: [{name: dns, port: 53}]}]
    podSpecs: [{group: example.com, kind: Widget, path: spec.template.spec}]

Exit codes
  0 done, 1 an error finding, 2 bad usage, config or input
`;
