/** Globs, regular expressions and ignore rules from the input. No pattern takes long to match. */

import globrex from "globrex";

export type Matcher = (text: string) => boolean;

/** Matches the whole text with RE2, which is Go's engine. An expression that Go would refuse matches nothing. */
export function regexMatcher(expression: string): Matcher {
  // Few runs need it, and to load it takes a twentieth of a small one.
  const { RE2JS }: typeof import("re2js") = require("re2js");
  try {
    const compiled = RE2JS.compile(expression);
    return (text) => compiled.matches(text);
  } catch {
    return () => false;
  }
}

/** For paths with `/`. A star stops at a slash, unless it is doubled or the glob `crossesFolders`. */
export function globMatcher(glob: string, crossesFolders = false): Matcher {
  try {
    return regexMatcher(globrex(glob, { extended: true, globstar: !crossesFolders, strict: true }).regex.source);
  } catch {
    // A bracket that is not closed is itself.
    return (text) => text === glob;
  }
}

/** Whether the lines of a `.gitignore` leave out a path, or a folder above the path. */
export function ignoreMatcher(lines: string): Matcher {
  const ignore: typeof import("ignore") = require("ignore");
  const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(lines);
  return (path) => rules.ignores(path);
}
