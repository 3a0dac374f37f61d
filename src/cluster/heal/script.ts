/** Writes diagnoses as a shell script. Values in comments are quoted too, since some shells run a pasted comment. */

import type { Json } from "../../base/data.ts";
import { oneLine } from "../../base/text.ts";
import { notation } from "../../function/ports/describe.ts";
import { type Entry, show } from "../../function/ports/entry.ts";
import { entriesOf } from "../../function/ports/port.ts";
import { managedFields } from "../../kubernetes/managed-fields.ts";
import { groupOf, resourceName, statedNamespace } from "../../kubernetes/resource.ts";
import type { Damage, Diagnosis, NoCommand } from "./diagnose.ts";
import { patchesFor } from "./patches.ts";

// The texts below become shell comments, so they must hold no apostrophe or other character that a shell acts on.
const EXPLANATIONS: Record<NoCommand, string> = {
  "no source":
    "Nothing to heal from: the last-applied annotation is missing or out of date. Pass the manifest with --originals.",
  "ambiguous source":
    "No command: the manifest states no namespace, and fits objects in several. Heal one namespace at a time.",
  owned: "No command: a controller owns this object and would undo a patch. Heal or change the owner.",
  pod: "No command: the ports of a Pod cannot be patched. Delete the Pod and create it again.",
  job: "No command: the pod template of a Job cannot be patched. Delete the Job and create it again.",
  rejected: "No command: the API server would reject the object with the intended entries. Edit the object by hand.",
  "not live": "No command: a safe patch needs the name, uid and resourceVersion as kubectl get prints them.",
};

const NOTES: { fits: (damage: Damage) => boolean; text: string }[] = [
  {
    fits: ({ entries, isAssumed }) => entries !== undefined && isAssumed,
    text: "Assumed: no one made this change on purpose. To keep an entry closed, list it in portmend.dev/removed.",
  },
  {
    fits: ({ kept }) => kept.length > 0,
    text: "The kept entries differ from the manifest. They stay, since someone other than the deployer wrote them.",
  },
  {
    fits: ({ missing }) => missing.length > 0,
    text: "The missing entries may have been closed by hand. Pass --reopen to put them back.",
  },
  {
    fits: ({ moved }) => moved.length > 0,
    text:
      "These live entries have a name from the manifest but another number, which can block every apply. " +
      "Pass --reopen to give them the manifest's numbers.",
  },
  {
    fits: ({ edited }) => edited.length > 0,
    text:
      "The edited entries may be hand edits. Pass --reopen to undo them. " +
      "kubectl get --show-managed-fields shows who made them.",
  },
];

const OWNERS_MOVE =
  "The second patch makes server-side apply the owner of the healed entries, so that a later apply can close them.";
const OWNERS_UNKNOWN =
  "If the object is applied server-side, give heal the output of kubectl get --show-managed-fields. " +
  "Otherwise no later apply can close these ports.";

function quote(text: string): string {
  const line = oneLine(text);
  return /^\w[\w.,:/=-]*$/.test(line) ? line : `'${line.replaceAll("'", "'\\''")}'`;
}

/** `connection` has the flags that choose the cluster. They are added to every command. */
export function formatScript(diagnoses: Diagnosis[], connection: string[] = []): string {
  return diagnoses.map((diagnosis) => `${section(diagnosis, connection).join("\n")}\n`).join("\n");
}

function section(diagnosis: Diagnosis, connection: string[]): string[] {
  const { data, deployer, damages, obstacle } = diagnosis;
  const patches = patchesFor(diagnosis);
  const mayBeServerSide = managedFields(data).length === 0 && !deployer.lastApplied;
  const name = [statedNamespace(data), resourceName(data)].filter(Boolean).join("/");
  const notes = [
    ...damages.flatMap(damageLines),
    ...NOTES.filter(({ fits }) => damages.some(fits)).map(({ text }) => text),
    ...(patches.length > 1 ? [OWNERS_MOVE] : []),
    ...(patches.length > 0 && mayBeServerSide ? [OWNERS_UNKNOWN] : []),
    ...(obstacle ? [EXPLANATIONS[obstacle]] : []),
  ];
  const lines = [`# ${quote(show(data.kind))} ${quote(name)}`, ...notes.map((note) => `#   ${note}`)];
  return [...lines, ...patches.map((patch) => command(diagnosis, patch, connection))];
}

function damageLines({ list, entries, kept, missing, moved, edited }: Damage): string[] {
  const row = (label: string, shown: Entry[]): string =>
    `${`${label}:`.padEnd(10)}${shown.map((entry) => quote(notation(entry))).join(" ") || "none"}`;
  const unrepaired = Object.entries({ kept, missing, moved, edited }).filter(([, shown]) => shown.length > 0);
  return [
    ...(list.container === undefined ? [] : [`container ${quote(list.container)}`]),
    row("live", entriesOf(list.ports)),
    ...(entries ? [row("intended", entries)] : []),
    ...unrepaired.map(([label, shown]) => row(label, shown)),
  ];
}

function command({ data, deployer }: Diagnosis, patch: Json[], connection: string[]): string {
  const type = [show(data.kind).toLowerCase(), groupOf(data)].filter(Boolean).join(".");
  const namespace = statedNamespace(data);
  // The patch uses the deployer's field manager, so that the next apply treats the healed entries as its own.
  const flags = [...connection, `--field-manager=${deployer.manager}`].map((flag) =>
    flag.replace(/(?<==).*/s, (value) => quote(value)),
  );
  const scope = namespace ? ` -n ${quote(namespace)}` : "";
  const json = quote(JSON.stringify(patch));
  return `kubectl patch ${quote(type)} ${quote(resourceName(data))}${scope} ${flags.join(" ")} --type=json -p ${json}`;
}
