/** Decides which files `--fix` must not write. */

import { existsSync, statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { get, hasValue, isMap, type Json } from "../../base/data.ts";
import { attempt } from "../../base/errors.ts";
import { globMatcher } from "../../base/match.ts";
import { memo } from "../../base/memo.ts";
import { isInside, slashed, systemPath, withAncestors } from "../../base/paths.ts";
import { isWritable } from "../../base/replace-files.ts";
import { readsAnyOf } from "../../kustomize/load/graph.ts";
import type { Field } from "../../yaml/read/resources.ts";
import type { Source } from "../../yaml/read/source.ts";
import type { Plan } from "../repository/plan.ts";
import type { RepositoryContext } from "../repository/repository.ts";
import type { Builds } from "./lists.ts";

/**
 * Returns the reason why a field's file must not be written, as a clause for the user. Undefined if it may be written.
 */
export type Obstacle = (field: Field) => string | undefined;

/**
 * `paths` are the paths that the user named. `users` is the plan of the whole repository, with excluded and ignored
 * files.
 */
export function obstaclesIn(
  builds: Builds,
  users: Plan,
  paths: string[],
  { repository, workspace }: RepositoryContext,
): Obstacle {
  const { root, ignored, isExcluded } = repository;
  const broken = [...builds.values()].map(({ checked }) => checked).filter(({ status }) => status === "failed");
  const unfollowed = users.declared.flatMap((deployable) => {
    const { mayPatch } = deployable.skipped ?? {};
    return mayPatch ? [{ deployable, matches: globMatcher(mayPatch, true) }] : [];
  });
  const named = new Set(paths.flatMap(withAncestors));

  function obstacleTo(source: Source): string | undefined {
    const { file } = source;
    if (!isAbsolute(file)) return "the YAML to change is generated during deployment, and is not written in any file";
    if (!isInside(root, file) || workspace.holds(file)) return "this file is outside the repository";
    if (isExcluded(file)) return "an `exclude` pattern matches this file";
    const unnamed = withAncestors(file).filter((path) => !named.has(path));
    if (unnamed.some((path) => ignored.has(path))) return "git ignores this file";
    if (repository.isGit && unnamed.some((path) => existsSync(join(path, ".git"))))
      return "this file belongs to a submodule or another git repository";
    if (isEncrypted(source)) return "this file is encrypted";
    if (systemPath(file) !== file) return "this file cannot be written, because its name is not UTF-8";
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return "this file is outside the sparse checkout";
    if ((stats.mode & 0o222) === 0 || !isWritable(file)) return "this file is read-only";
    if (stats.nlink > 1) return "this file has another hard link, and portmend cannot tell what reads that link";
    const readsFile = readsAnyOf([file]);
    const failed = broken.find(({ deployable }) => readsFile(deployable.reads));
    if (failed) return `${failed.deployable.id} reads this file and fails to build, so an edit cannot be tested`;
    const folders = [...users.kustomizations.filter(({ reads }) => readsFile(reads)).map(({ folder }) => folder), file];
    const unseen = unfollowed.find(({ matches }) => folders.some((folder) => matches(slashed(root, folder) || ".")));
    return unseen && `${unseen.deployable.id} may patch this file and was skipped, so an edit cannot be tested`;
  }
  const byFile = memo<string | undefined>();
  return ({ outermost }) => byFile(outermost.file, () => obstacleTo(outermost));
}

/** SOPS signs the whole file, so an edit of any part breaks the signature. */
function isEncrypted({ documents }: Source): boolean {
  const isSecret = (value: Json, key: string): boolean =>
    key !== "" && typeof value === "string" && value.startsWith("ENC[");
  const suspects = documents.filter(({ text }) => /sops|ENC\[/.test(text));
  return suspects.some(
    (document) => attempt(() => isMap(get(document.data, "sops")) || hasValue(document.data, isSecret)) ?? true,
  );
}
