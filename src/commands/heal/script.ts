/** Diagnoses as a shell script. Comments are quoted like commands, since some shells run a pasted comment. */
import { get, type Json, type JsonMap } from "../../base/data.ts";
import { groupOf, resourceName, statedNamespace } from "../../base/metadata.ts";
import { type Entry, keyOf, nameOf, show } from "../../ports/entry.ts";
import { entriesOf } from "../../ports/port.ts";
import { oneLine } from "../../report/describe.ts";
import type { Damage, Diagnosis, Obstacle } from "./diagnose.ts";

const EXPLANATIONS: Record<Obstacle, string> = {
  "no source": "Nothing to heal from: it has no usable last-applied annotation. Pass its manifest with --originals.",
  "ambiguous source":
    "Nothing to heal from: its originals name no namespace and fit several objects. Get one namespace.",
  owned: "No command: a controller owns it and would undo a patch. Heal or change its owner.",
  pod: "No command: the ports of a Pod cannot be patched. Delete it and create it again.",
  job: "No command: the pod template of a Job cannot be patched. Delete it and create it again.",
  rejected: "No command: the API server would reject the intended entries beside the other live ones. Edit it by hand.",
  "not live": "No command: a guarded patch needs its name, uid and resourceVersion as kubectl get prints them.",
};

function quote(text: string): string {
  const line = oneLine(text);
  return /^\w[\w.,:/=-]*$/.test(line) ? line : `'${line.replaceAll("'", "'\\''")}'`;
}

export function formatScript(diagnoses: Diagnosis[]): string {
  return diagnoses.map((diagnosis) => `${section(diagnosis).join("\n")}\n`).join("\n");
}

function section({ data, damages, obstacle }: Diagnosis): string[] {
  const name = [statedNamespace(data), resourceName(data)].filter(Boolean).join("/");
  const comments = [
    `${quote(show(data.kind))} ${quote(name)}`,
    ...damages.flatMap(damageLines),
    ...(obstacle ? [`  ${EXPLANATIONS[obstacle]}`] : []),
  ];
  const lines = comments.map((comment) => `# ${comment}`);
  return obstacle || damages.every(({ ports }) => !ports) ? lines : [...lines, command(data, damages)];
}

function damageLines({ list, ports, closed }: Damage): string[] {
  const row = (label: string, entries: Entry[]): string =>
    `  ${label.padEnd(10)}${entries.map(notation).join(" ") || "none"}`;
  return [
    ...(list.container === undefined ? [] : [`  container ${quote(list.container)}`]),
    row("live:", entriesOf(list.ports)),
    ...(ports ? [row("intended:", entriesOf(ports))] : []),
    ...(closed.length > 0
      ? [row("missing:", closed), "  A missing number may have been closed by hand. Pass --reopen to put it back."]
      : []),
  ];
}

/** `dns=53/UDP,targetPort:5353` */
function notation(entry: Entry): string {
  const { name: _, port, containerPort, protocol, ...rest } = entry;
  const fields = Object.entries(rest).map(([field, value]) => `${field}:${show(value)}`);
  return quote([[nameOf(entry), keyOf(entry)].filter(Boolean).join("="), ...fields.sort()].join(","));
}

/** The whole list is written, since a patch that merges is what damaged it. The tests refuse a stale read. */
function command(data: JsonMap, damages: Damage[]): string {
  const guards = ["uid", "resourceVersion"].map((field) => ({
    op: "test",
    path: `/metadata/${field}`,
    value: get(data, "metadata", field),
  }));
  const writes = damages.flatMap(({ list: { path }, ports }): Json[] =>
    ports ? [{ op: get(data, ...path) ? "replace" : "add", path: `/${path.join("/")}`, value: entriesOf(ports) }] : [],
  );
  const type = [show(data.kind).toLowerCase(), groupOf(data)].filter(Boolean).join(".");
  const namespace = statedNamespace(data);
  const scope = namespace ? ` -n ${quote(namespace)}` : "";
  return `kubectl patch ${quote(type)} ${quote(resourceName(data))}${scope} --type=json -p ${quote(JSON.stringify([...guards, ...writes]))}`;
}
