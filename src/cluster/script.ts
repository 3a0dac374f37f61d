/** Diagnoses as a shell script. Comments are quoted like commands, since some shells run a pasted comment. */

import { get, type Json, pointerTo } from "../base/data.ts";
import { oneLine } from "../base/text.ts";
import { LIVE_FIELDS } from "../kubernetes/managed-fields.ts";
import { groupOf, resourceName, statedNamespace } from "../kubernetes/resource.ts";
import { notation } from "../ports/describe.ts";
import { type Entry, show } from "../ports/entry.ts";
import { entriesOf } from "../ports/port.ts";
import type { Damage, Diagnosis, NoCommand } from "./diagnose.ts";

const EXPLANATIONS: Record<NoCommand, string> = {
  "no source":
    "Nothing to heal from: its last-applied annotation is missing or out of date. Pass its manifest with --originals.",
  "ambiguous source":
    "Nothing to heal from: its originals name no namespace and fit several objects. Get one namespace.",
  owned: "No command: a controller owns it and would undo a patch. Heal or change its owner.",
  pod: "No command: the ports of a Pod cannot be patched. Delete it and create it again.",
  job: "No command: the pod template of a Job cannot be patched. Delete it and create it again.",
  rejected: "No command: the API server would reject the object with the intended entries. Edit it by hand.",
  "not live": "No command: a guarded patch needs its name, uid and resourceVersion as kubectl get prints them.",
};

const NOTES: { fits: (damage: Damage) => boolean; text: string }[] = [
  {
    fits: ({ entries, isAssumed }) => entries !== undefined && isAssumed,
    text: "Assumed: no one made this change on purpose. To keep an entry closed, list it in portmend.dev/removed.",
  },
  {
    fits: ({ kept }) => kept.length > 0,
    text: "What is kept differs from the manifest, and is taken for the work of someone else.",
  },
  {
    fits: ({ missing }) => missing.length > 0,
    text: "What is missing may have been closed by hand. Pass --reopen to put it back.",
  },
  {
    fits: ({ moved }) => moved.length > 0,
    text: "What moved has its name on another number, and can block every apply. Pass --reopen to move it back.",
  },
  {
    fits: ({ edited }) => edited.length > 0,
    text: "What is edited may be a hand edit. Get the object with --show-managed-fields, or pass --reopen to undo it.",
  },
];

const PINNED =
  "It is applied server-side, which cannot close what a patch has added. If you can, apply it again instead.";

function quote(text: string): string {
  const line = oneLine(text);
  return /^\w[\w.,:/=-]*$/.test(line) ? line : `'${line.replaceAll("'", "'\\''")}'`;
}

export function formatScript(diagnoses: Diagnosis[]): string {
  return diagnoses.map((diagnosis) => `${section(diagnosis).join("\n")}\n`).join("\n");
}

function section(diagnosis: Diagnosis): string[] {
  const { data, deployer, damages, obstacle } = diagnosis;
  const hasCommand = !obstacle && damages.some(({ entries }) => entries);
  const name = [statedNamespace(data), resourceName(data)].filter(Boolean).join("/");
  const notes = [
    ...damages.flatMap(damageLines),
    ...NOTES.filter(({ fits }) => damages.some(fits)).map(({ text }) => text),
    ...(hasCommand && deployer.isServerSide ? [PINNED] : []),
    ...(obstacle ? [EXPLANATIONS[obstacle]] : []),
  ];
  const lines = [`# ${quote(show(data.kind))} ${quote(name)}`, ...notes.map((note) => `#   ${note}`)];
  return hasCommand ? [...lines, command(diagnosis)] : lines;
}

function damageLines({ list, entries, kept, missing, moved, edited }: Damage): string[] {
  const row = (label: string, shown: Entry[]): string =>
    `${`${label}:`.padEnd(10)}${shown.map((entry) => quote(notation(entry))).join(" ") || "none"}`;
  const left = Object.entries({ kept, missing, moved, edited }).filter(([, shown]) => shown.length > 0);
  return [
    ...(list.container === undefined ? [] : [`container ${quote(list.container)}`]),
    row("live", entriesOf(list.ports)),
    ...(entries ? [row("intended", entries)] : []),
    ...left.map(([label, shown]) => row(label, shown)),
  ];
}

/** The whole list is written, since a patch that merges is what damaged it. The tests refuse a stale read. */
function command({ data, damages, deployer }: Diagnosis): string {
  const guards = LIVE_FIELDS.map((field) => ({
    op: "test",
    path: pointerTo(["metadata", field]),
    value: get(data, "metadata", field),
  }));
  const writes = damages.flatMap(({ list: { path }, entries }): Json[] =>
    entries ? [{ op: get(data, ...path) ? "replace" : "add", path: pointerTo(path), value: entries }] : [],
  );
  const type = [show(data.kind).toLowerCase(), groupOf(data)].filter(Boolean).join(".");
  const namespace = statedNamespace(data);
  const scope = namespace ? ` -n ${quote(namespace)}` : "";
  // Server-side apply can never close an entry that another field manager has patched in.
  const flags = `--field-manager=${quote(deployer.manager)} --type=json -p ${quote(JSON.stringify([...guards, ...writes]))}`;
  return `kubectl patch ${quote(type)} ${quote(resourceName(data))}${scope} ${flags}`;
}
