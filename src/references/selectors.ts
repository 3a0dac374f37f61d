/** Label selectors, and an index that answers them without a pass over every resource. */
import { get, groupBy, type Json, type JsonMap, listAt, mapAt, textAt } from "../base/data.ts";

export interface Labelled {
  namespace: string;
  labels: JsonMap;
}

export type Requirement = { key: string; operator: string; values: string[] };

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

function meets(labels: JsonMap, { key, operator, values }: Requirement): boolean {
  const value = get(labels, key);
  const holds = value !== undefined && (operator.endsWith("In") ? values.includes(String(value)) : true);
  return operator === "In" || operator === "Exists" ? holds : !holds;
}

/** Gives equal questions the very same array, so that what is worked out from it need be worked out only once. */
export type Memory<Item> = (question: Json, answer: () => Item[]) => Item[];

export function memory<Item>(): Memory<Item> {
  const answers = new Map<string, Item[]>();
  return (question, answer) => {
    const key = JSON.stringify(question);
    const known = answers.get(key) ?? answer();
    answers.set(key, known);
    return known;
  };
}

/** Finds items by selector in one namespace, or in all. */
export type Lookup<Item> = (selector: Json | undefined, namespace: string | undefined) => Item[];

export function indexByLabel<Item extends Labelled>(items: Item[]): Lookup<Item> {
  const postings = items.flatMap((item) => {
    const labels = Object.entries(item.labels).flatMap(([key, value]) => [key, `${key}=${String(value)}`]);
    return ["", ...labels].flatMap((label) =>
      [item.namespace, "*"].map((scope) => ({ term: `${scope} ${label}`, item })),
    );
  });
  const index = groupBy(postings, (posting) => posting.term);

  function find(requirements: Requirement[], namespace: string): Item[] {
    const having = (label: string): { item: Item }[] => index.get(`${namespace} ${label}`) ?? [];
    const narrowed = requirements.map(({ key, operator, values }) => {
      if (operator !== "In") return having(operator === "Exists" ? key : "");
      return values.length === 1
        ? having(`${key}=${values[0]}`)
        : [...new Set(values)].flatMap((value) => having(`${key}=${value}`));
    });
    const fewest = narrowed.reduce((a, b) => (b.length < a.length ? b : a), having(""));
    return fewest.map(({ item }) => item).filter((item) => requirements.every((one) => meets(item.labels, one)));
  }

  const remembered = memory<Item>();
  return (selector, namespace = "*") => {
    const requirements = requirementsOf(selector);
    return remembered([namespace, requirements], () => find(requirements, namespace));
  };
}
