/** How to get a change through where the apply would go wrong: for each deployer, the gentlest steps that work. */

import { repeats } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { type Deployer, isArgoCd, isFlux, isHelm } from "../kubernetes/managed-fields.ts";
import { describeAll } from "../ports/describe.ts";
import { type Entry, keyOf, nameOf, numberOf } from "../ports/entry.ts";
import { refusalOf, updated, withDefaults } from "./api-server.ts";
import { type Apply, findEqual, goesThrough, wrongNumbers } from "./apply.ts";
import { heal } from "./heal.ts";
import { goesWrong, intendedList } from "./intended.ts";

type Advice = Pick<Finding, "remedy" | "remedies">;
type ManualSteps = Record<"Helm" | "Argo CD", string>;

export const USE_APPLY = "Deploy it with `portmend apply`";
const RECREATE = "Delete the object, and create it again";
const OWN_NODE_PORT = "State a new nodePort for one of the twins that share theirs";
const HEAL_FIRST =
  "First run `kubectl get KIND NAME -o yaml | portmend heal --reopen --originals FILE | sh`, with the new manifests as FILE";

const RESETS = "which resets what others set";
const SWITCH_TO_SERVER_SIDE: ManualSteps = {
  Helm:
    "Run `helm upgrade --server-side=true --force-conflicts` with the deployed chart and values, then with the new ones. " +
    `In Helm 3, upgrade once with \`--force\`, ${RESETS}`,
  "Argo CD": "Sync the deployed revision with `ServerSideApply=true`, and only then this one",
};
const REPLACE: ManualSteps = {
  Helm: `Upgrade once with \`--force-replace\` (\`--force\` in Helm 3), ${RESETS}`,
  "Argo CD": `Sync it once with \`Replace=true\`, ${RESETS}`,
};

const forBoth = (steps: string): ManualSteps => ({ Helm: steps, "Argo CD": steps });

/** `applies` are those of all the object's lists. */
export function clientSideRemedies(applies: Apply[], deployer: Deployer): Advice {
  if (applies.some(({ isImmutable }) => isImmutable)) return { remedy: RECREATE };
  return remediesFor(deployer, kubectlSteps(applies), clientSideSteps(applies));
}

export function serverSideRemedies(applies: Apply[], deployer: Deployer): Advice {
  if (applies.some(({ isImmutable }) => isImmutable)) return { remedy: RECREATE };
  const steps = applies.some(inheritsNodePortTwice) ? OWN_NODE_PORT : HEAL_FIRST;
  if (isFlux(deployer)) return { remedy: steps };
  return remediesFor(deployer, "Deploy it with `portmend apply --server-side --force-conflicts`", forBoth(steps));
}

/** Where the live object shows its deployer there is one remedy. Otherwise the report chooses. */
function remediesFor(deployer: Deployer, forKubectl: string, remedies: ManualSteps): Advice {
  if (isHelm(deployer)) return { remedy: remedies.Helm };
  return isArgoCd(deployer) ? { remedy: remedies["Argo CD"] } : { remedy: forKubectl, remedies };
}

/** `portmend apply` keeps what no applied manifest had, so it is no remedy for such an entry or field. */
function kubectlSteps(applies: Apply[]): string {
  const left = applies.flatMap((apply) => {
    const entries = updated(intendedList(apply).entries, apply.live, apply.spec);
    const wrong = wrongNumbers(entries, apply);
    return entries.filter((entry) => wrong.has(numberOf(entry)) && !findEqual(apply.manifest.map(withDefaults), entry));
  });
  if (left.length === 0) return USE_APPLY;
  if (applies.every(goesThroughOnceHealed)) return HEAL_FIRST;
  const byHand = `An apply keeps what no applied manifest had, so remove or correct ${describeAll(left)} with \`kubectl patch --type=json\``;
  const needsMore = applies.some((apply) => goesWrong(apply, intendedList(apply).entries));
  return needsMore ? `${byHand}. Then deploy with \`portmend apply\`` : byHand;
}

/** Server-side apply fails over aliases, and over a live list that has drifted. */
function clientSideSteps(applies: Apply[]): ManualSteps {
  if (applies.some(inheritsNodePortTwice)) return forBoth(OWN_NODE_PORT);
  if (!applies.some((apply) => involvesAliases(apply) || hasDrifted(apply))) return SWITCH_TO_SERVER_SIDE;
  return applies.every(goesThroughOnceHealed) ? forBoth(HEAL_FIRST) : REPLACE;
}

function inheritsNodePortTwice({ manifest, live, list, spec }: Apply): boolean {
  return refusalOf(updated(manifest, live, spec), list, spec) === "duplicate nodePort";
}

function involvesAliases({ earlier, live, manifest }: Apply): boolean {
  return [earlier, live, manifest].some((entries) => repeats(entries, keyOf).length > 0);
}

/** Server-side apply conflicts with whatever differs from the earlier manifest, on a number or a name that it uses. */
function hasDrifted(apply: Apply): boolean {
  const { earlier, live, manifest } = apply;
  const own = [...earlier, ...manifest];
  const [numbers, names] = [new Set(own.map(numberOf)), new Set(own.flatMap((entry) => nameOf(entry) ?? []))];
  const isUsed = (entry: Entry): boolean => numbers.has(numberOf(entry)) || names.has(nameOf(entry) ?? "");
  return wrongNumbers(live.filter(isUsed), { ...apply, manifest: earlier, authorOf: () => "deployer" }).size > 0;
}

/** Without `--show-managed-fields`, `heal --reopen` undoes hand edits too, which would send the next patch astray. */
function goesThroughOnceHealed(apply: Apply): boolean {
  const { entries = apply.live } = heal({ ...apply, authorOf: () => undefined, removed: new Set(), reopen: true });
  // An entry that stays keeps its managers.
  const live = entries.map((entry) => findEqual(apply.live, entry) ?? entry);
  return !refusalOf(entries, apply.list, apply.spec) && goesThrough({ ...apply, live });
}
