/** `portmend heal` */

import { InputError } from "../base/errors.ts";
import { inWorkspace } from "../base/workspace.ts";
import { validateAll } from "../check/rules/check.ts";
import { flagName, onlyFlags, SECRET_FLAGS, withoutFlags } from "../cluster/flags.ts";
import { type Audit, auditCluster } from "../cluster/heal/audit.ts";
import { type Diagnosis, diagnose } from "../cluster/heal/diagnose.ts";
import { formatScript } from "../cluster/heal/script.ts";
import { connectionFlags, tellUser } from "../cluster/kubectl.ts";
import { indexDeployed } from "../cluster/model/deployed.ts";
import { declaredBy, indexDeclared } from "../function/krm/declared.ts";
import { takeInventory } from "../function/krm/inventory.ts";
import { mistakesIn } from "../function/krm/mistakes.ts";
import type { Settings } from "../function/krm/settings.ts";
import { grade, located } from "../kubernetes/findings/finding.ts";
import type { Resource } from "../yaml/read/resources.ts";
import type { Invocation } from "./arguments.ts";
import { readAgainst, readInput, readSettings } from "./input.ts";
import type { Reply } from "./reply.ts";
import { formatLog } from "./report/log.ts";

export async function healCommand(invocation: Invocation): Promise<Reply> {
  if (invocation.options.live) return healLive(invocation);
  const { resources, settings } = await readInput(invocation);
  const { diagnoses, log } = examine(resources, settings, readAgainst(invocation), invocation);
  return { stdout: formatScript(diagnoses), stderr: log, code: 0 };
}

function examine(
  objects: Resource[],
  settings: Settings,
  before: Resource[],
  { options: { reopen = false } }: Invocation,
): { diagnoses: Diagnosis[]; log: string } {
  const inventory = takeInventory(objects, settings);
  return {
    diagnoses: diagnose(inventory, { reopen, before: indexDeployed(before), validate: validateAll }),
    log: formatLog(located(grade(mistakesIn(inventory), "restore")), settings.quiet),
  };
}

async function healLive(invocation: Invocation): Promise<Reply> {
  const { paths, kubectlFlags } = invocation;
  if (paths.length > 0)
    throw new InputError("--live reads the objects from the cluster, so name no file. Pass manifests with --originals");
  const settings = await readSettings(invocation);
  const before = readAgainst(invocation);
  const given = indexDeclared(settings.originals);
  const audit = await inWorkspace((workspace) =>
    auditCluster(kubectlFlags, ({ data }) => given(data).length > 0, workspace),
  );
  const originals = [...settings.originals, ...declaredBy(audit.manifests, settings.podKinds)];
  const { diagnoses, log } = examine(audit.objects, { ...settings, originals }, before, invocation);
  // Every cluster has objects that nobody applies, such as the API server's own Service. They are counted, not listed.
  const shown = diagnoses.filter(({ obstacle }) => obstacle !== "no source");
  const stdout = formatScript(shown, withoutFlags(connectionFlags(kubectlFlags), SECRET_FLAGS));
  if (!settings.quiet) {
    tellOfAudit(audit, shown.length, diagnoses.length - shown.length);
    for (const flag of stdout ? onlyFlags(kubectlFlags, SECRET_FLAGS) : [])
      tellUser(
        "warning",
        `the commands lack your --${flagName(flag)}, which is a secret. Add the flag when you run them`,
      );
  }
  return { stdout, stderr: log, code: 0 };
}

/** Says how many objects were skipped and why, since an empty script proves health only for the objects compared. */
function tellOfAudit(audit: Audit, reported: number, withoutSource: number): void {
  const { objects, ofArgoCd, unreadReleases, forbiddenKinds } = audit;
  const counted = (count: number, noun = "object"): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
  const skipped = (count: number, why: string): string => `skipped ${counted(count)} ${why}`;
  if (forbiddenKinds.length > 0) {
    const kinds = counted(forbiddenKinds.length, "kind");
    tellUser("warning", `skipped ${kinds} that you may not list: ${forbiddenKinds.join(", ")}`);
  }
  const [unread] = unreadReleases;
  if (unread) {
    const count = unreadReleases.flatMap((release) => release.objects).length;
    const releases = counted(unreadReleases.length, "unread Helm release");
    tellUser("warning", skipped(count, `of ${releases}. The first: ${unread.problem}`));
  }
  if (ofArgoCd.length > 0) {
    const advice = "Run `portmend check --live` in the repository";
    tellUser("info", skipped(ofArgoCd.length, `that Argo CD deploys from git. ${advice}`));
  }
  if (withoutSource > 0) {
    const advice = "Pass their manifests with --originals";
    tellUser("info", skipped(withoutSource, `with no Helm release or current last-applied annotation. ${advice}`));
  }
  tellUser("info", `examined ${counted(objects.length - withoutSource)}, and reported ${reported}`);
}
