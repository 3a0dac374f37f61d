/** Label selectors, and an index that finds a selector's matches without scanning every resource. */

import { get, groupBy, type Json, type JsonMap, listAt, mapAt, textAt } from "../base/data.ts";
import { memo, onDemand } from "../base/memo.ts";
import { isPlaceholder } from "./resource.ts";

export interface Labelled {
  name: string;
  /** The namespace in the manifest. A resource with no namespace goes into whichever namespace it is applied to. */
  namespace: string | undefined;
  labels: JsonMap;
}

export interface Selected<Item> {
  /** The items that the selector certainly matches. */
  sure: Item[];
  /**
   * The items that may match, depending on the namespace that they are applied to or on labels that are added later.
   */
  unsure(): Item[];
  /** The selector is so broad that it is probably also meant for objects outside the input. */
  openEnded: boolean;
}

type Requirement = { key: string; operator: string; values: string[] };

export const ALL_NAMESPACES = "*";
/** The index's namespace for resources whose namespace is missing or is a placeholder. */
export const UNPLACED = "?";

/** Labels that a controller adds to its pods, and whose value holds the workload's name. */
const NAMING_LABEL = /^(?:statefulset\.kubernetes\.io\/pod-name|(?:[\w.]+\/)?job-name)$/;
/** Labels that a controller adds to its pods, and whose value is a hash, an id or a number. */
const SERIAL_LABEL = /(?:pod-template-(?:hash|generation)|controller-(?:revision-hash|uid)|(?:pod|completion)-index)$/;

const isControllerLabel = (key: string): boolean => NAMING_LABEL.test(key) || SERIAL_LABEL.test(key);

export function isUnplaced(namespace: string | undefined): boolean {
  return namespace === undefined || isPlaceholder(namespace);
}

export function requirementsOf(selector: Json | undefined): Requirement[] {
  const labels = Object.entries(mapAt(selector, "matchLabels"));
  return [
    ...labels.map(([key, value]) => ({ key, operator: "In", values: [String(value)] })),
    ...listAt(selector, "matchExpressions").map((expression) => ({
      key: textAt(expression, "key") ?? "",
      operator: textAt(expression, "operator") ?? "",
      values: listAt(expression, "values").map(String),
    })),
  ];
}

const REQUIREMENT = /^(!?) *([\w./-]+)(?: *(==?|!=) *([\w.-]*)| +(in|notin) *\(([^)]*)\))?$/;
const LONGEST_SELECTOR = 1000;

/**
 * Parses a selector as kubectl and kustomize take it: `app=web,tier in (a, b)`. Undefined if the text is not
 * understood.
 */
export function parseSelector(text: string): Requirement[] | undefined {
  if (text.length > LONGEST_SELECTOR) return undefined;
  const parts = text.split(/,(?![^(]*\))/).filter((part) => part.trim() !== "");
  const requirements = parts.flatMap((part): Requirement[] => {
    const [, negation, key, sign, value, word, list] = REQUIREMENT.exec(part.trim()) ?? [];
    if (key === undefined) return [];
    const values = (value ?? list)?.split(",").map((item) => item.trim());
    if (!values) return [{ key, operator: negation ? "DoesNotExist" : "Exists", values: [] }];
    return [{ key, operator: sign === "!=" || word === "notin" ? "NotIn" : "In", values }];
  });
  return requirements.length === parts.length ? requirements : undefined;
}

export function meets({ name, labels }: Labelled, { key, operator, values }: Requirement): boolean {
  const value = get(labels, key);
  if (value === undefined && isControllerLabel(key)) {
    const namesWorkload = (wanted: string): boolean => wanted === name || wanted.replace(/-\d+$/, "") === name;
    return operator !== "In" || SERIAL_LABEL.test(key) || values.some(namesWorkload);
  }
  const holds = value !== undefined && (operator.endsWith("In") ? values.includes(String(value)) : true);
  return operator === "In" || operator === "Exists" ? holds : !holds;
}

/**
 * Whether the item could meet the requirement once deployed: a missing label may be added later, and a placeholder may
 * become any value.
 */
export function mayMeet(item: Labelled, requirement: Requirement): boolean {
  const value = get(item.labels, requirement.key);
  const mayComeLater = value === undefined && !isControllerLabel(requirement.key);
  return mayComeLater || [value, ...requirement.values].some(isPlaceholder) || meets(item, requirement);
}

export type Lookup<Item> = (selector: Json | undefined, namespace: string | undefined) => Selected<Item>;

export function indexByLabel<Item extends Labelled>(items: Item[]): Lookup<Item> {
  const postings = items.flatMap((item) => {
    const labels = Object.entries(item.labels).map(([key, value]) => `${key}=${String(value)}`);
    const places = [item.namespace ?? "default", ALL_NAMESPACES, ...(isUnplaced(item.namespace) ? [UNPLACED] : [])];
    return ["", ...labels].flatMap((label) => places.map((place) => ({ term: `${place} ${label}`, item })));
  });
  const index = groupBy(postings, (posting) => posting.term);

  function find(requirements: Requirement[], place: string): Item[] {
    const having = (label: string): { item: Item }[] => index.get(`${place} ${label}`) ?? [];
    let fewest = having("");
    for (const { key, operator, values } of requirements) {
      if (operator !== "In" || isControllerLabel(key)) continue;
      const lists = [...new Set(values)].map((value) => having(`${key}=${value}`));
      if (lists.reduce((sum, list) => sum + list.length, 0) < fewest.length) fewest = lists.flat();
    }
    return fewest
      .map(({ item }) => item)
      .filter((item) => requirements.every((requirement) => meets(item, requirement)));
  }

  function select(requirements: Requirement[], namespace: string | undefined): Selected<Item> {
    const home = namespace ?? "default";
    const elsewhere = isUnplaced(namespace) ? ALL_NAMESPACES : UNPLACED;
    const sure = find(requirements, home);

    function unsure(): Item[] {
      const certain = new Set(sure);
      const matches = find(requirements, elsewhere).filter((item) => !certain.has(item));
      if (sure.length + matches.length > 0) return matches;
      // A selector that matches nothing may wait for a label such as `role: primary`, which is set at run time.
      const nearby = new Set([...find([], home), ...find([], elsewhere)]);
      return [...nearby].filter((item) => requirements.every((requirement) => mayMeet(item, requirement)));
    }

    const isSpecific = requirements.some(({ key, operator }) => operator === "In" && !SERIAL_LABEL.test(key));
    return { sure, unsure: onDemand(unsure), openEnded: !isSpecific };
  }

  const remembered = memo<Selected<Item>>();
  return (selector, namespace) => {
    const requirements = requirementsOf(selector);
    return remembered([namespace ?? null, requirements], () => select(requirements, namespace));
  };
}

/** The items that any of the `parts` selects. */
export function union<Item>(parts: Selected<Item>[]): Selected<Item> {
  const [only] = parts;
  if (only && parts.length === 1) return only;
  const sure = onDemand(() => [...new Set(parts.flatMap((part) => part.sure))]);
  return {
    // Computed on demand: a broad selection is seldom read, and copying it for each policy would take quadratic time.
    get sure() {
      return sure();
    },
    unsure: onDemand(() => parts.flatMap((part) => part.unsure())),
    openEnded: parts.some(({ openEnded }) => openEnded),
  };
}
