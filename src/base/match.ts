/** Matches the globs, regular expressions and ignore rules that the input holds. No pattern can make matching slow. */

export type Matcher = (text: string) => boolean;

/** Matches the whole text with RE2, which is Go's engine. An expression that Go would refuse matches nothing. */
export function regexMatcher(expression: string): Matcher {
  // Loaded on demand: few runs need RE2, and loading it takes a twentieth of a small run's time.
  const { RE2JS }: typeof import("re2js") = require("re2js");
  try {
    const compiled = RE2JS.compile(expression);
    return (text) => compiled.matches(text);
  } catch {
    return () => false;
  }
}

/**
 * Matches paths that are written with `/`. `*` stops at a slash unless `crossesFolders` is set, and `**` never stops.
 */
export function globMatcher(glob: string, crossesFolders = false): Matcher {
  const globrex: typeof import("globrex") = require("globrex");
  try {
    return regexMatcher(globrex(glob, { extended: true, globstar: !crossesFolders, strict: true }).regex.source);
  } catch {
    // A glob with an unclosed bracket is matched as plain text.
    return (text) => text === glob;
  }
}

/** Matches each path that the lines of a `.gitignore` exclude, directly or by excluding a parent folder. */
export function ignoreMatcher(lines: string): Matcher {
  const ignore: typeof import("ignore") = require("ignore");
  const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(lines);
  return (path) => rules.ignores(path);
}
