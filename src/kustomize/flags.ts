/** kustomize's own flags. */

/** Lets a kustomization load files from outside its folder. */
export const LOAD_ANYWHERE = ["--load-restrictor", "LoadRestrictionsNone"];

export function hasFlag(flags: string[], name: string): boolean {
  return flags.some((flag) => flag === `--${name}` || flag === `--${name}=true`);
}
