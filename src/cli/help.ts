import { COMMANDS, type Command, type Option, optionsOf } from "./options.ts";
import { wrapped } from "./report/text.ts";

interface Page {
  usage: string;
  does: string;
  more: string;
  example: string;
}

const PAGES: Record<Command, Page> = {
  restore: {
    usage: "[restore] [FILE...]",
    does: "Restore lost ports, and make protocols explicit",
    more:
      "Input is stdin unless files are named. The output has the form of the input:\n" +
      "a ResourceList, YAML, a List or JSON.",
    example: "portmend --originals base.yaml patched.yaml > deploy.yaml",
  },
  record: {
    usage: "record [FILE...]",
    does: "Note the unpatched ports for a later restore",
    more: "The ports go into the portmend.dev/recorded annotation, which restore removes.",
    example: "portmend record base.yaml | some-patch-tool | portmend",
  },
  check: {
    usage: "check [PATH...]",
    does: "Report ports that are lost, invalid or at risk",
    more:
      "check searches folders, and takes kustomize's flags, such as --enable-helm.\n" +
      "With --live it takes kubectl's flags too, such as --context and -n.\n" +
      "Without --config it reads .portmend.yaml.",
    example: "portmend check --since origin/main... .",
  },
  build: {
    usage: "build [DIR] [FLAGS]",
    does: "kustomize build, with the intended ports",
    more: "Every other flag goes to kustomize.\nWithout --config, build reads .portmend.yaml.",
    example: "portmend build overlays/prod --enable-helm -o deploy.yaml",
  },
  update: {
    usage: "update [PKG][@VERSION]",
    does: "kpt pkg update, with the intended ports",
    more: "Every flag goes to kpt.",
    example: "portmend update dns@v2",
  },
  apply: {
    usage: "apply [FILE...]",
    does: "kubectl apply, with the intended ports",
    more:
      "apply takes the flags of kubectl apply. Input is stdin unless files are named.\n" +
      "Where kubectl would get a port list wrong, portmend merges that list by\n" +
      "number and protocol, and says so. kubectl does the rest and gives the exit\n" +
      "code. The exit code is 2 if portmend stops before the first write.",
    example: "portmend build overlays/prod | portmend apply --context prod",
  },
  explain: {
    usage: "explain [RULE]",
    does: "Say what a rule means, with an example",
    more: "With no RULE, explain lists every rule.",
    example: "portmend explain lost-port",
  },
  heal: {
    usage: "heal [FILE...]",
    does: "Print kubectl patches that heal live objects",
    more:
      "heal only prints commands, and changes nothing. Input is the output of\n" +
      "kubectl get. With --live, heal reads the cluster itself, and takes kubectl's\n" +
      "flags, such as -n, -A, -l and --context. Pass the intended manifests with\n" +
      "--originals if no Helm release or last-applied annotation holds them.",
    example: "portmend heal --live -A > heal.sh",
  },
};

const EXIT_CODES = "Exit codes\n  0 done, 1 an error finding, 2 bad usage, config or input";

const OVERVIEW = `portmend restores the Kubernetes ports that patch tools drop, clone or ignore.

Usage: portmend COMMAND
${COMMANDS.map((command) => `  ${PAGES[command].usage.padEnd(25)}${PAGES[command].does}`).join("\n")}

portmend COMMAND --help shows that command's options.

With no arguments portmend is a KRM function. Its config is optional, and a
ConfigMap can hold the settings that are not lists or mappings:
  apiVersion: portmend.dev/v1alpha1
  kind: PortMend
  metadata: {name: ports}
  spec:
    mode: restore             # or record, check
    aliases: keep             # or merge
    explicitProtocols: true
    quiet: false
    strict: false             # true fails where portmend is unsure
    kustomization: /repo/prod # in a container: the mounted kustomization
    originals: [{kind: Service, name: dns, ports: [{name: dns, port: 53}]}]
    podSpecs: [{group: example.com, kind: Widget, path: spec.template.spec}]

${EXIT_CODES}
`;

function optionLine([name, { short, value, multiple, does }]: [string, Option]): string {
  const words = [short && `-${short},`, `--${name}`, value].filter(Boolean).join(" ");
  const lines = wrapped(`${does}${multiple ? " (repeatable)" : ""}`, 50, 50);
  return `  ${words.padEnd(28)}${lines.join(`\n${" ".repeat(30)}`)}`;
}

export function helpFor(command: Command | undefined): string {
  if (!command) return OVERVIEW;
  const { usage, does, more, example } = PAGES[command];
  const options = optionsOf(command).map(optionLine).join("\n");
  const sections = [`Usage: portmend ${usage}`, `${does}.\n${more}`, `Options\n${options}`, `Example\n  ${example}`];
  return `${[...sections, EXIT_CODES].join("\n\n")}\n`;
}
