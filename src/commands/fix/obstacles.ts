/** Which files `--fix` must not write. */
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { isInside, withAncestors } from "../../base/paths.ts";
import type { Field } from "../../manifests/field.ts";
import type { Context } from "../check/targets/target.ts";
import { usesAny } from "../check/targets/uses.ts";
import type { Builds } from "./builds.ts";

/** Why a field's file must not be written, if that is so. */
export type Obstacle = (field: Field) => string | undefined;

const ENCRYPTED = /^\W*sops\W*:|ENC\[/m;

/** `paths` are those that the user named. */
export function obstacleIn(builds: Builds, paths: string[], { repository, workspace }: Context): Obstacle {
  const { root, ignored, isExcluded } = repository;
  const broken = [...builds.values()].filter(
    ({ target, examined }) => examined.type === "failed" && !isExcluded(target.recipe.folder),
  );
  const named = new Set(paths.flatMap(withAncestors));

  function obstacleTo(file: string, text: string): string | undefined {
    if (!isAbsolute(file) || !isInside(root, file) || workspace.holds(file)) return "it lies outside the repository";
    if (isExcluded(file)) return "`exclude` names it";
    const unnamed = withAncestors(file).filter((path) => !named.has(path));
    if (unnamed.some((path) => ignored.has(path))) return "git ignores it";
    if (repository.isGit && unnamed.some((path) => existsSync(join(path, ".git"))))
      return "it lies in another repository";
    if (ENCRYPTED.test(text)) return "it is encrypted";
    const user = broken.find(({ target }) => usesAny(target.uses, new Set([file])));
    return user && `${user.target.id} uses it and cannot be built, so no edit can be proved`;
  }

  const byFile = new Map<string, string | undefined>();
  return ({ outermost: { file, text } }) => {
    if (!byFile.has(file)) byFile.set(file, obstacleTo(file, text));
    return byFile.get(file);
  };
}
