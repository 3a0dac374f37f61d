/** Which files `--fix` must not write. */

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

/** Why a field's file must not be written, if that is so. */
export type Obstacle = (field: Field) => string | undefined;

/** `paths` are those that the user named, and `users` all that the repository shows, hidden or not. */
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
    if (!isAbsolute(file)) return "no file has it as it is deployed";
    if (!isInside(root, file) || workspace.holds(file)) return "it lies outside the repository";
    if (isExcluded(file)) return "`exclude` names it";
    const unnamed = withAncestors(file).filter((path) => !named.has(path));
    if (unnamed.some((path) => ignored.has(path))) return "git ignores it";
    if (repository.isGit && unnamed.some((path) => existsSync(join(path, ".git"))))
      return "it lies in another repository";
    if (isEncrypted(source)) return "it is encrypted";
    if (systemPath(file) !== file) return "its name is not UTF-8";
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return "it lies outside the sparse checkout";
    if ((stats.mode & 0o222) === 0 || !isWritable(file)) return "it is read-only";
    if (stats.nlink > 1) return "it has another hard link, whose users are not known";
    const readsFile = readsAnyOf([file]);
    const failed = broken.find(({ deployable }) => readsFile(deployable.reads));
    if (failed) return `${failed.deployable.id} uses it and cannot be built, so no edit can be proved`;
    const folders = [...users.kustomizations.filter(({ reads }) => readsFile(reads)).map(({ folder }) => folder), file];
    const unseen = unfollowed.find(({ matches }) => folders.some((folder) => matches(slashed(root, folder) || ".")));
    return unseen && `${unseen.deployable.id} may patch it and cannot be followed, so no edit can be proved`;
  }
  const byFile = memo<string | undefined>();
  return ({ outermost }) => byFile(outermost.file, () => obstacleTo(outermost));
}

/** SOPS signs the whole file, so an edit of any part of it breaks it. */
function isEncrypted({ documents }: Source): boolean {
  const isSecret = (value: Json, key: string): boolean =>
    key !== "" && typeof value === "string" && value.startsWith("ENC[");
  const suspects = documents.filter(({ text }) => /sops|ENC\[/.test(text));
  return suspects.some(
    (document) => attempt(() => isMap(get(document.data, "sops")) || hasValue(document.data, isSecret)) ?? true,
  );
}
