// Generated manifests, and what merges do to their lists.
import fc from "fast-check";
import { holderOf, resource, workload } from "./manifests.ts";
import { TRICKY_TEXT } from "./styles.ts";

const SHAPES = [[undefined], ["TCP"], ["UDP"], ["TCP", "UDP"], ["UDP", undefined], [undefined, "UDP", "SCTP"]];
const ALIASES = [undefined, undefined];

export const numberOf = (entry) => entry.port ?? entry.containerPort;

function anyEntries(kind) {
  const service = kind === "Service";
  const group = fc.record({
    number: fc.constantFrom(53, 80, 443, 8080),
    shape: fc.constantFrom(...SHAPES, ...(service ? [] : [ALIASES])),
    unnamed: fc.constantFrom(-1, ...(service ? [] : [-1, -1, 0, 1])),
    targetPort: fc.constantFrom(undefined, ...(service ? [8, "web"] : [])),
  });
  return fc.uniqueArray(group, { selector: ({ number }) => number, maxLength: 4 }).map((groups) =>
    groups.flatMap(({ number, shape, unnamed, targetPort }) =>
      shape.map((protocol, i) => ({
        ...(i !== unnamed && { name: `p${number}-${i}` }),
        [service ? "port" : "containerPort"]: number,
        ...(protocol && { protocol }),
        ...(targetPort && { targetPort }),
      })),
    ),
  );
}

export const anyManifest = (kinds = ["Service", "Deployment", "CronJob", "Pod", "Rollout"]) =>
  fc.constantFrom(...kinds).chain((kind) =>
    fc.tuple(anyEntries(kind), fc.constantFrom(undefined, ...TRICKY_TEXT)).map(([entries, note]) => {
      const options = { name: "a", ...(note !== undefined && { annotations: { note } }) };
      return kind === "Service" ? resource(kind, entries, options) : workload(entries, { kind, ...options });
    }),
  );

const HARMS = {
  none: (entry) => [entry],
  dropped: () => [],
  overwritten: (_, twin) => [twin],
  unspelled: ({ protocol, ...rest }) => [rest],
  unnamed: ({ name, ...rest }) => [rest],
  misnamed: (entry, twin) => [{ ...entry, name: twin.name }],
  repeated: (entry) => [entry, entry],
  renamed: (entry) => [{ ...entry, name: `new${numberOf(entry)}` }],
};

const anyHarm = fc.record({
  harm: fc.oneof(fc.constant("none"), fc.constantFrom(...Object.keys(HARMS))),
  twin: fc.nat(2),
});

/** A manifest, and a copy of it with a damaged list. */
export const anyDamage = (kinds) =>
  fc.tuple(anyManifest(kinds), fc.array(anyHarm, { maxLength: 12, size: "max" })).map(([original, harms]) => {
    const damaged = structuredClone(original);
    holderOf(damaged).ports = holderOf(original).ports.flatMap((entry, i, all) => {
      const { harm = "none", twin = 0 } = harms[i] ?? {};
      const twins = all.filter((other) => numberOf(other) === numberOf(entry));
      return JSON.parse(JSON.stringify(HARMS[harm](entry, twins[twin % twins.length])));
    });
    return { original, damaged };
  });
