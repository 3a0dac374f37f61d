/** Finds references that reach no port. A reference is judged only if its target pods or Service are in the input. */

import { get, groupBy, type Json, type JsonMap, mapAt } from "../../base/data.ts";
import { shortened } from "../../base/text.ts";
import { isIgnored } from "../../function/krm/annotations.ts";
import type { Settings } from "../../function/krm/settings.ts";
import { describe, describeAll } from "../../function/ports/describe.ts";
import { type Entry, keyOf, nameOf, numberOf, protocolOf, statesProtocol } from "../../function/ports/entry.ts";
import { isServiceList, portLists } from "../../function/ports/lists.ts";
import { entriesOf } from "../../function/ports/port.ts";
import { referencesOf } from "../../function/references/find.ts";
import {
  covers,
  isByNumber,
  isCoveredBeside,
  isNumber,
  type Reference,
  trafficOf,
} from "../../function/references/reference.ts";
import { type DeclaredPort, declaresPorts, mayFind, portsWith } from "../../function/references/resolve.ts";
import {
  type AbsentPort,
  describeContainer,
  describeReference,
  type FormerPort,
  goneFrom,
  indexAbsent,
  pointedAt,
  staleFinding,
  staleTest,
} from "../../function/references/stale.ts";
import {
  type Backend,
  type Backends,
  entriesIn,
  indexBackends,
  listedWith,
  type Scope,
} from "../../function/references/targets.ts";
import type { RepairedList } from "../../function/renames.ts";
import { checking, manifestOf, podWith, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { isService } from "../../kubernetes/kinds.ts";
import { title } from "../../kubernetes/resource.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { portNumber } from "./syntax.ts";

export const UNRESOLVED_NAME: Rule = {
  id: "unresolved-name",
  breaksReference: true,
  severity: { check: "warning" },
  meaning:
    "A reference uses a port name that its target pods or Service do not have. A reference is checked only if its " +
    "target is in the input",
  remedy: "Give a port that name, or refer to an existing port",
  explanation:
    "The API server does not check that a port name exists. The fault shows only after the deploy, when the Service " +
    "gets no endpoints or the probe fails.",
  example: checking(
    podWith(["{name: http, containerPort: 80}"], { container: "livenessProbe: {tcpSocket: {port: web}}" }),
  ),
};

export const UNRESOLVED_PORT: Rule = {
  id: "unresolved-port",
  breaksReference: true,
  severity: { check: "warning" },
  meaning: "A reference uses the wrong port number of a Service or a pod",
  remedy: "Refer to a port number that the Service or the pod has",
  explanation:
    "Routes and webhooks use a Service's `port`, while a `targetPort`, a network policy and an OpenShift Route use " +
    "the pod's number. The API server checks none of these numbers, so the traffic just does not arrive. " +
    "The rule finds four cases. A route or webhook uses a number that its Service lacks. An OpenShift Route uses a " +
    "number that is no targetPort of its Service. A Service's entry has the name of a pod's port, but its targetPort " +
    "is another number. A network policy uses the Service's number in place of the pod's.",
  example: checking(
    [
      serviceWith(["{port: 80, targetPort: 8080}"]),
      manifestOf("networking.k8s.io/v1", "Ingress", ["defaultBackend: {service: {name: app, port: {number: 8080}}}"]),
    ].join("---\n"),
  ),
};

export const PROTOCOL_MISMATCH: Rule = {
  id: "protocol-mismatch",
  severity: { check: "warning" },
  meaning: "The port that a reference asks for exists only with another protocol",
  remedy: "State the same protocol in the reference and in the port",
  explanation:
    "A missing protocol means TCP, so most likely the protocol was forgotten in the reference or in the port. If the " +
    "program serves both protocols, declare a port for each.",
  example: checking(
    [podWith(["{containerPort: 53, protocol: UDP}"]), serviceWith(["{port: 53}"], "selector: {app: app}")].join(
      "---\n",
    ),
  ),
};

export const UNDECLARED_PORT: Rule = {
  id: "undeclared-port",
  severity: { check: "info" },
  meaning: "A reference uses a number that its pods do not declare, though they declare other ports. That is valid",
  remedy: "If the program listens on that number, declare the port",
  explanation: "Traffic to a number reaches a pod even if the pod does not declare that port, so only look for a typo.",
  example: checking(podWith(["{containerPort: 8080}"], { container: "livenessProbe: {httpGet: {port: 8081}}" })),
};

/**
 * A mismatch breaks a reference by name, which then reaches no port. A reference by number still works, since traffic
 * reaches a pod even on a port that the pod does not declare.
 */
const NAME_ON_OTHER_PROTOCOL: Rule = { ...PROTOCOL_MISMATCH, breaksReference: true };

/** The ports of the sidecars that Istio, Linkerd and Dapr add once a pod is created. */
const INJECTED = /^(?:http-envoy-prom|linkerd-(?:admin|proxy)|dapr-\w+)$/;

/** In an Ingress for AWS's load balancer, this name means that an annotation says where the traffic goes. */
const NO_PORT = "use-annotation";

/** A reference, together with the resource that makes it. */
interface Referral {
  data: JsonMap;
  reference: Reference;
  /** The mapping that holds the field, such as a Service's entry. */
  holder: JsonMap;
  /** All the references of that resource. */
  siblings: Reference[];
}

/** A finding about a reference. `port` is the declared port that was probably meant. */
type Miss = Finding & { port?: DeclaredPort | undefined };

/** `lists` tell what the patches did to each port list, and what each list would be once it is restored. */
export function referenceFaults(resources: Resource[], settings: Settings, lists: RepairedList[]): Finding[] {
  const byData = new Map(resources.map((resource) => [resource.data, resource]));
  const index = indexBackends([...byData.keys()], settings.podKinds, settings.defaultNamespace);
  const referrers = resources.map((resource) => ({ resource, referrals: referralsOf(resource.data, index) }));
  const servicesOf = indexServices(
    referrers.flatMap(({ resource, referrals }) => (isService(resource.data) ? referrals : [])),
  );
  const leftBy = staleTest(lists.flatMap(removedByPatches));
  const lostFor = indexAbsent(lists.flatMap(lostInMerge));

  function judge(referral: Referral): Miss | undefined {
    const { data, reference, siblings } = referral;
    const former = leftBy(reference, siblings);
    if (former) return staleFinding(data, reference, former, former.resource);
    if (!isByNumber(reference)) return nameFault(referral, servicesOf);
    // If a merge lost the port, the reference is right, and the lost port has a finding of its own.
    const isLost = lostFor(reference).some(({ entry }) => covers(reference, entry));
    return isLost ? undefined : numberFault(referral, servicesOf);
  }

  return referrers.flatMap(({ resource, referrals }) =>
    (isIgnored(resource) ? [] : referrals).flatMap((referral): Finding[] => {
      const fault = judge(referral);
      if (!fault) return [];
      const { port, ...finding } = fault;
      const owner = port && byData.get(port.data);
      const related = owner ? { resource: owner, path: port.path, says: "the port is declared at" } : finding.related;
      const { path, key } = referral.reference;
      return [{ ...finding, ...(key && { key: `${key} ${finding.key ?? ""}` }), resource, path, related }];
    }),
  );
}

function referralsOf(data: JsonMap, index: Backends): Referral[] {
  return referencesOf(data, index).map((reference, _, siblings) => {
    return { data, reference, siblings, holder: mapAt(data, ...reference.path.slice(0, -1)) };
  });
}

function removedByPatches({
  resource,
  list,
  ports,
  former = [],
}: RepairedList): (FormerPort & { resource: Resource })[] {
  return goneFrom([...ports, ...list.ports], former, isServiceList(list)).map((gone) => ({
    ...gone,
    resource,
    data: resource.data,
    list,
  }));
}

function lostInMerge({ resource, list, before }: RepairedList): AbsentPort[] {
  const lost = before === list.ports ? [] : goneFrom(list.ports, entriesOf(before), isServiceList(list));
  return lost.map((gone) => ({ ...gone, data: resource.data, list }));
}

/** `Deployment web and 2 more` */
function describeTargets({ sure }: Scope): string {
  return `${title(sure[0]?.data ?? {})}${sure.length > 1 ? ` and ${sure.length - 1} more` : ""}`;
}

function portsToOffer({ sure: [first] }: Scope): string {
  return describeAll(first ? entriesIn(first) : []);
}

function nameFault(referral: Referral, servicesOf: ServicesOf): Miss | undefined {
  const { reference } = referral;
  const { name, pattern, protocol, scope } = reference;
  const traffic = trafficOf(reference);
  // A pattern of names is not required to match any port.
  if (pattern || INJECTED.test(name) || name === NO_PORT || mayFind(scope, "name", name, traffic)) return undefined;
  const [port] = portsWith(scope.sure, "name", name);
  if (port && protocol) return { ...mismatch(referral, port, servicesOf), rule: NAME_ON_OTHER_PROTOCOL };
  // A reference with no protocol field uses the name only to find a number. A twin on that number may serve the
  // traffic.
  if (port)
    return mayFind(scope, "number", numberOf(port.entry), traffic) ? undefined : mismatch(referral, port, servicesOf);
  return !protocol && mayFind(scope, "name", name) ? undefined : missingName(referral);
}

function missingName({ reference }: Referral): Miss {
  const { name, protocol, scope, probe, isName } = reference;
  const owner = probe ? describeContainer(probe.list) : describeTargets(scope);
  const message = `no ${protocol ? `${protocol} ` : ""}port of ${owner} is named ${shortened(name)}`;
  const [sibling] = probe ? listedWith(probe.pod, "name", name) : [];
  if (sibling) {
    return {
      rule: UNRESOLVED_NAME,
      message:
        `${message}. That port is in ${describeContainer(sibling.list)}, ` +
        "and a probe or hook finds a name only in its own container",
      remedy: `Set ${pointedAt(reference, numberOf(sibling.entry))}, since a number reaches every container of the pod`,
    };
  }
  const isQuotedNumber = isName === "if quoted" && portsWith(scope.sure, "number", name).length > 0;
  const remedy = isQuotedNumber
    ? `Set ${pointedAt(reference, name)} without quotes, since a quoted number is taken for a name`
    : `Give the port that name, or refer to one that is there: ${portsToOffer(scope)}`;
  return { rule: UNRESOLVED_NAME, message, remedy };
}

/**
 * For an OpenShift Route whose number is no targetPort of its Service. Most often the Route has the Service's `port`
 * instead. The remedy prefers the entry's name, which stays right when the numbers change.
 */
function missingTarget({ data, reference }: Referral, service: JsonMap): Miss {
  const entries = portLists(service, []).flatMap(({ ports }) => entriesOf(ports));
  const meant = entries.find((entry) => numberOf(entry) === reference.name);
  const targets = reference.scope.sure.flatMap(entriesIn);
  const instead = meant && (nameOf(meant) ?? (targets[0] && numberOf(targets[0])));
  return {
    rule: UNRESOLVED_PORT,
    message: `${describeReference(data, reference)}, which is no target of ${title(service)}`,
    remedy: instead
      ? `Set ${pointedAt(reference, instead)}. ` +
        "A Route takes the name or the targetPort of a Service's entry, and not its port"
      : `Refer to the name of one of the Service's entries, or to one of its targets: ${describeAll(targets)}`,
  };
}

function numberFault(referral: Referral, servicesOf: ServicesOf): Miss | undefined {
  const { data, reference, holder, siblings } = referral;
  const { name, endPort, role, scope } = reference;
  if (endPort || portNumber(Number(name)) || mayFind(scope, "number", name, trafficOf(reference))) return undefined;
  const [port] = portsWith(scope.sure, "number", name);
  // Policies often allow a number on both protocols, to be safe.
  if (port && !(role === "policy" && isCoveredBeside(reference, siblings, port.entry)))
    return mismatch(referral, port, servicesOf);

  const says = describeReference(data, reference);
  const targets = describeTargets(scope);
  const [first] = scope.sure;
  if (first && reference.isTarget) return missingTarget(referral, first.data);
  if (first && isService(first.data)) {
    const front = listedWith(first, "targetPort", name)[0]?.entry;
    const remedy = front
      ? `Set ${pointedAt(reference, numberOf(front))}, the Service's own port for the targetPort ${name}`
      : `Refer to a port that the Service has: ${portsToOffer(scope)}`;
    return { rule: UNRESOLVED_PORT, message: `${says}, which is no port of ${targets}`, remedy };
  }
  const namesake = isService(data) ? namesakeOf(holder, scope) : undefined;
  if (namesake) {
    const message = `${says}, but the port of the same name in ${title(namesake.data)} is ${describe(namesake.entry)}`;
    return {
      rule: UNRESOLVED_PORT,
      message,
      remedy:
        `Set ${pointedAt(reference, numberOf(namesake.entry))} if the program listens there, ` +
        "or else correct the pod's port",
      port: namesake,
    };
  }
  const undeclared = { rule: UNDECLARED_PORT, message: `${says}, which is not declared in ${targets}` };
  return (
    (role === "policy" && servicePortInPolicy(referral, servicesOf(scope))) ||
    (declaresPorts(scope.sure) ? undeclared : undefined)
  );
}

/** The pods' port that has the name and the protocol of a Service's entry. */
function namesakeOf(entry: Entry, { sure }: Scope): DeclaredPort | undefined {
  const name = nameOf(entry);
  return name ? portsWith(sure, "name", name).find((port) => protocolOf(port.entry) === protocolOf(entry)) : undefined;
}

function mismatch(referral: Referral, port: DeclaredPort, servicesOf: ServicesOf): Miss {
  const { data, reference } = referral;
  const over = reference.protocol && isByNumber(reference) ? "" : ` over ${trafficOf(reference)}`;
  const says = describeReference(data, reference);
  const message = `${says}${over}, but ${title(port.data)} has only ${describe(port.entry)}`;
  return { rule: PROTOCOL_MISMATCH, message, remedy: sideToChange(referral, port, servicesOf(reference.scope)), port };
}

/**
 * The remedy for a mismatch. Whichever of the reference and the port states no protocol most likely forgot it. But if
 * something else uses the port with its present protocol, the remedy is to declare a twin.
 */
function sideToChange(
  { reference, holder, siblings }: Referral,
  { data, entry }: DeclaredPort,
  services: ServiceEntries[],
): string {
  const traffic = trafficOf(reference);
  const here = `\`protocol: ${protocolOf(entry)}\``;
  const there = `\`protocol: ${traffic}\` on port ${shortened(numberOf(entry))} of ${title(data)}`;
  const keys = [keyOf(entry), `${nameOf(entry)}/${protocolOf(entry)}`];
  const isInUse =
    isCoveredBeside(reference, siblings, entry) || services.some(({ targets }) => keys.some((key) => targets.has(key)));
  if (isInUse || (!reference.protocol && statesProtocol(entry))) {
    const andUse = isByNumber(reference) ? "" : ", and refer to the new port";
    const twin = `${shortened(numberOf(entry))}/${traffic}`;
    return `If the program serves ${traffic} too, declare ${twin} in ${title(data)}${andUse}`;
  }
  if (!statesProtocol(entry)) return `Set ${there}`;
  return statesProtocol(holder) ? `Set ${here} here, or ${there}` : `Set ${here} here`;
}

/** The port entries of all Services that have the same selector. */
interface ServiceEntries {
  byKey: Map<string, Referral[]>;
  /** The entries' targetPorts, as `8080/TCP` or `web/TCP`. */
  targets: Set<string>;
}

/** Returns the entries of the Services that select any of these pods. */
type ServicesOf = (pods: Scope) => ServiceEntries[];

function indexServices(entries: Referral[]): ServicesOf {
  const pairs = [...groupBy(entries, ({ reference }) => reference.scope)].flatMap(([{ sure }, group]) => {
    const targets = new Set(group.map(({ reference }) => `${reference.name}/${reference.protocol}`));
    const services = { byKey: groupBy(group, ({ holder }) => keyOf(holder)), targets };
    return sure.map((pod) => ({ pod, services }));
  });
  const byPod = groupBy(pairs, ({ pod }): Backend => pod);
  const known = new Map<Scope, ServiceEntries[]>();
  return (pods) => {
    const found = known.get(pods) ?? [
      ...new Set(pods.sure.flatMap((pod) => byPod.get(pod)?.map(({ services }) => services) ?? [])),
    ];
    known.set(pods, found);
    return found;
  };
}

/**
 * Finds a network policy that uses a Service's `port`. A policy sees the traffic after the Service has translated that
 * port to the targetPort, so the policy must use the targetPort.
 */
function servicePortInPolicy({ data, reference, siblings }: Referral, services: ServiceEntries[]): Miss | undefined {
  const protocol = trafficOf(reference) ?? "TCP";
  const key = `${reference.name}/${protocol}`;
  const service = services.find(({ byKey }) => byKey.has(key))?.byKey.get(key)?.[0];
  if (!service || services.some(({ targets }) => targets.has(key))) return undefined;
  const { name, path } = service.reference;
  const [declared] = portsWith(reference.scope.sure, isNumber(name) ? "number" : "name", name);
  const target = declared?.entry ?? (isNumber(name) ? { port: name } : undefined);
  if (!target || isCoveredBeside(reference, siblings, { ...target, protocol })) return undefined;
  return {
    rule: UNRESOLVED_PORT,
    message:
      `${describeReference(data, reference)}, the port of ${title(service.data)}, ` +
      `but the pods get that traffic on ${numberOf(target)}`,
    remedy: `Set ${pointedAt(reference, numberOf(target))}`,
    port: { data: service.data, entry: service.holder, path: path.slice(0, -1) },
  };
}

/**
 * The entries on either side of a `protocol-mismatch`. They get no `implicit-protocol` finding, since the forgotten
 * protocol may be UDP, and the advice to state TCP would then be wrong.
 */
export function entriesInDoubt(findings: Finding[]): Set<Json | undefined> {
  const mismatches = findings.filter(({ rule }) => rule.id === PROTOCOL_MISMATCH.id);
  return new Set(
    mismatches.flatMap(({ resource, path = [], related }) => [
      get(resource?.data, ...path.slice(0, -1)),
      related && get(related.resource?.data, ...related.path),
    ]),
  );
}
