// Random overlays, each with the ports that its author intended. To the author, a number and a protocol identify an
// entry, and an omitted protocol means TCP.
import fc from "fast-check";
import { holderOf, notation, unordered } from "./manifests.ts";
import { count, SEED } from "./run.ts";

export const LAYERS = 3;

// biome-ignore format: one group a line
const SHAPES = [
  [undefined], ["TCP"], ["UDP"],
  ["TCP", "UDP"], ["UDP", "TCP"], [undefined, "UDP"], ["UDP", undefined], ["SCTP", "UDP", undefined],
];
const ALIASES = [
  [undefined, undefined],
  ["TCP", undefined],
];

const step = fc.record({
  type: fc.constantFrom("label", "label", "add", "append", "replace", "twin", "edit", "rename", "delete", "remove"),
  shape: fc.constantFrom(...SHAPES),
  pick: fc.nat(20),
  spellsTcp: fc.boolean(),
});

const plan = fc.constantFrom("Service", "Deployment", "DaemonSet").chain((kind) =>
  fc.record({
    kind: fc.constant(kind),
    shapes: fc.array(fc.constantFrom(...SHAPES, ...(kind === "Service" ? [] : ALIASES)), {
      minLength: 1,
      maxLength: 3,
    }),
    steps: fc.array(step, { minLength: 1, maxLength: LAYERS }),
  }),
);

/** A base list, one patch for each layer, and the intended list. A step that does not fit becomes a label patch. */
function overlayFrom({ kind, shapes, steps }, index) {
  const [number, extra] = kind === "Service" ? ["port", "targetPort"] : ["containerPort", "hostPort"];
  let serial = 1000;
  const keyOf = (entry) => `${entry[number]}/${entry.protocol ?? "TCP"}`;
  const entry = (port, protocol) => ({ name: `p${serial++}`, [number]: port, ...(protocol && { protocol }) });
  const group = (shape, port = serial++) => shape.map((protocol) => entry(port, protocol));
  const base = shapes.flatMap((shape) => group(shape));
  let meant = structuredClone(base);
  let hasMerged = false;

  function add(entries) {
    meant.push(...structuredClone(entries));
    return entries;
  }

  function patchFor({ type, shape, pick, spellsTcp }) {
    const tcp = spellsTcp ? "TCP" : undefined;
    const oneOf = (entries) => entries[pick % entries.length];
    const isAlone = (same) => (one) => meant.filter((other) => same(other) === same(one)).length === 1;
    const target = oneOf(meant.filter(isAlone(keyOf)));
    const solo = oneOf(meant.filter(isAlone((one) => one[number])));
    const address = target && {
      [number]: target[number],
      protocol: keyOf(target).endsWith("TCP") ? tcp : target.protocol,
    };
    if (type === "add") return add(group(shape));
    if (type === "append") return { op: "add", path: "/-", value: add(group(shape.slice(0, 1)))[0] };
    if (type === "twin" && solo) return add([entry(solo[number], solo.protocol === "UDP" ? tcp : "UDP")]);
    if (type === "replace") {
      meant = [];
      return [{ $patch: "replace" }, ...add(group(shape))];
    }
    if ((type === "edit" || type === "rename") && target) {
      const change = type === "edit" ? { [extra]: serial++ } : { name: `p${serial++}` };
      Object.assign(target, change);
      return [{ ...address, ...change }];
    }
    if (type === "delete" && target && meant.length > 1) {
      // With no protocol, the delete of a twin may mean its whole number.
      const protocol = isAlone((one) => one[number])(target) ? address.protocol : (target.protocol ?? "TCP");
      meant.splice(meant.indexOf(target), 1);
      return [{ ...address, protocol, $patch: "delete" }];
    }
    // After a merge patch, an index refers to kustomize's merged list.
    if (type === "remove" && !hasMerged && meant.length > 1) {
      const position = pick % meant.length;
      meant.splice(position, 1);
      return { op: "remove", path: `/${position}` };
    }
    return "label";
  }

  const patches = steps.map((one) => {
    const patch = patchFor(one);
    hasMerged ||= !patch.op;
    return patch;
  });
  return { name: `r${index}x`, kind, base, patches, meant: canonical(meant) };
}

export const canonical = (entries = []) =>
  unordered(notation(entries.map((entry) => ({ ...entry, protocol: entry.protocol || "TCP" }))));
export const listOf = (doc) => canonical(holderOf(doc).ports);

/** Tests `property` on batches of overlays, since one run of kustomize builds many. COUNT is the number of overlays. */
export function forOverlays(usual, batch, property) {
  const plans = fc.array(fc.noBias(plan), { minLength: 1, maxLength: batch * 2, size: "max" });
  const holds = fc.asyncProperty(fc.noBias(plans), async (some) => void (await property(some.map(overlayFrom))));
  return fc.assert(holds, {
    seed: SEED,
    numRuns: Math.ceil(count(usual) / batch),
    interruptAfterTimeLimit: 500_000,
    markInterruptAsFailure: true,
  });
}
