/** Runs every rule over one input. */
import { mapAt } from "../../base/data.ts";
import { isLocalConfig } from "../../base/metadata.ts";
import type { RuleId } from "../../findings/catalogue.ts";
import { type Finding, finding } from "../../findings/finding.ts";
import type { Subject } from "../../inventory/inventory.ts";
import { isIgnored } from "../../krm/annotations.ts";
import type { Settings } from "../../krm/settings.ts";
import type { Resource } from "../../manifests/resources.ts";
import { conflicts } from "../../ports/conflicts.ts";
import { pathOf } from "../../ports/entry.ts";
import { type PodKind, podKindOf } from "../../ports/locate.ts";
import { referencesOf } from "../../references/find.ts";
import { indexTargets } from "../../references/targets.ts";
import { ADVICE } from "../../rules/advice.ts";
import { ENTRY_RULES, listShape } from "../../rules/entry.ts";
import { POD_RULES, podOf } from "../../rules/pod.ts";
import { unresolvedName } from "../../rules/references.ts";
import { SERVICE_RULES } from "../../rules/service.ts";
import { mendAll, type Restorer } from "../restore/restore.ts";

export function checkAll(resources: Resource[], settings: Settings, restorer?: Restorer): Finding[] {
  const { podKinds } = settings;
  const { findings, subjects } = mendAll(resources, settings, restorer);
  const all = [
    ...damage(findings, restorer ? "build" : "restore"),
    ...subjects.flatMap((subject) => validate(subject, podKinds)),
    ...references(resources, podKinds),
  ];
  const order = new Map<Resource | undefined, number>(resources.map((resource, i) => [resource, i]));
  return all.sort((a, b) => (order.get(a.resource) ?? -1) - (order.get(b.resource) ?? -1));
}

const REPAIRS: RuleId[] = [
  "lost-port",
  "lost-field",
  "overwritten-port",
  "repeated-entry",
  "renumbered-port",
  "ignored-patch",
];
const REMARKS: RuleId[] = [
  "renumbered-twin",
  "removed-port",
  "unmatched-originals",
  "unmergeable-alias",
  "unsure-list",
  "copied-damage",
];

/** What restore would do or say. What normalize would do, the rules below report in the API server's terms. */
function damage(findings: Finding[], command: string): Finding[] {
  return findings.flatMap((found): Finding[] => {
    if (!REPAIRS.includes(found.rule)) return REMARKS.includes(found.rule) ? [found] : [];
    const remedy = [found.remedy, `\`portmend ${command}\` repairs this`].filter(Boolean).join(". ");
    return [{ ...found, severity: "error", repair: undefined, remedy }];
  });
}

function validate({ resource, lists }: Subject, podKinds: PodKind[]): Finding[] {
  const { data } = resource;
  const kind = podKindOf(data, podKinds);
  const context = { service: !kind, numberOptional: kind?.singlePort ?? false };
  const inLists = lists.flatMap((list) => {
    const { ports, path } = list;
    const inEntries = ports.flatMap((port) =>
      ENTRY_RULES.flatMap((rule) => rule(port.entry, context)).map((note) =>
        finding(note, resource, [...path, ...pathOf(port)]),
      ),
    );
    const notes = [
      ...listShape(data, list),
      ...conflicts(ports, context.service),
      ...(kind ? [] : SERVICE_RULES.flatMap((rule) => rule(mapAt(data, "spec"), ports))),
      ...ADVICE.flatMap((rule) => rule(ports)),
    ];
    return [...inEntries, ...notes.map((note) => finding(note, resource, path))];
  });
  const pod = kind && podOf(data, kind, lists);
  return [...inLists, ...(pod ? POD_RULES.flatMap((rule) => rule(pod)) : []).map((note) => finding(note, resource))];
}

function references(resources: Resource[], podKinds: PodKind[]): Finding[] {
  const deployed = resources.filter(({ data }) => !isLocalConfig(data));
  const index = indexTargets(
    deployed.map(({ data }) => data),
    podKinds,
  );
  return deployed
    .filter((resource) => !isIgnored(resource))
    .flatMap((resource) =>
      referencesOf(resource.data, index, podKinds)
        .flatMap(unresolvedName)
        .map((note) => finding(note, resource)),
    );
}
