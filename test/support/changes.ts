// Random histories of one object's ports, rich in shared numbers.
import fc from "fast-check";
import { resource, workload } from "./manifests.ts";
import { SEED } from "./run.ts";

const draft = fc.record({
  number: fc.oneof(fc.constantFrom(53, 443, 8080), fc.integer({ min: 1, max: 30 })),
  protocol: fc.constantFrom(undefined, "TCP", "UDP", "UDP", "SCTP"),
  extra: fc.constantFrom(undefined, undefined, undefined, null, "set"),
});
const edit = fc.record({
  type: fc.constantFrom("add", "addTwin", "remove", "extra", "name", "protocol", "number", "move"),
  at: fc.nat(),
  to: fc.nat(),
  draft,
});
const history = fc.record({
  type: fc.constantFrom("ClusterIP", "NodePort", "Deployment"),
  keepsAliases: fc.constantFrom(true, false, false),
  first: fc.oneof(
    { weight: 2, arbitrary: fc.array(draft, { minLength: 1, maxLength: 5 }) },
    { weight: 1, arbitrary: fc.array(draft, { minLength: 16, maxLength: 38, size: "max" }) },
  ),
  steps: fc.array(fc.array(edit, { minLength: 1, maxLength: 2 }), { minLength: 2, maxLength: 2 }),
});

function edited(list, { type, at, to, draft }, made) {
  const [index, fresh] = [at % list.length, made(draft)];
  const place = to % (list.length + 1);
  if (type === "add") return list.toSpliced(place, 0, fresh);
  if (type === "addTwin") return list.toSpliced(place, 0, { ...fresh, number: list[index].number });
  if (type === "remove") return list.length > 1 ? list.toSpliced(index, 1) : list;
  if (type === "move") return list.toSpliced(index, 1).toSpliced(place, 0, list[index]);
  return list.with(index, { ...list[index], [type]: fresh[type] });
}

function versionsOf({ type, keepsAliases, first, steps }, name) {
  let serial = 10_000;
  const made = (entry) => ({ ...entry, name: `p${++serial}`, extra: entry.extra && serial });
  const keyOf = ({ number, protocol = "TCP" }) => `${number}/${protocol}`;
  const valid = (list) =>
    type === "Deployment" && keepsAliases
      ? list
      : list.filter((entry, i) => list.findIndex((other) => keyOf(other) === keyOf(entry)) === i);
  const lists = [valid(first.map(made))];
  for (const edits of steps) lists.push(valid(edits.reduce((list, one) => edited(list, one, made), lists.at(-1))));

  return lists.map((list) => {
    const entries = (numberField, extraField) =>
      list.map(({ number, extra, ...rest }) => ({ ...rest, [numberField]: number, [extraField]: extra }));
    const doc =
      type === "Deployment"
        ? workload(entries("containerPort", "hostPort"), { name })
        : resource("Service", entries("port", "targetPort"), { name, spec: { type } });
    return JSON.parse(JSON.stringify(doc));
  });
}

/**
 * Calls `check` with three versions of `numRuns` objects, one batch for each version, since the API server takes a
 * batch as fast as a single object. If `check` fails, each history is tried alone, and the first that fails is shrunk.
 */
export async function forHistories(numRuns, check) {
  const checkAll = (histories) => {
    const versions = histories.map((one, i) => versionsOf(one, `change-${i}`));
    return check([0, 1, 2].map((n) => versions.map((ofOne) => ofOne[n])));
  };
  const parameters = { seed: SEED, numRuns, unbiased: true, interruptAfterTimeLimit: 240_000 };
  try {
    await checkAll(fc.sample(history, parameters));
  } catch (error) {
    await fc.assert(
      fc.asyncProperty(history, (one) => checkAll([one])),
      parameters,
    );
    throw error;
  }
}
