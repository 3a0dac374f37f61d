/** Globs and regular expressions from the input. RE2 is Go's own engine, and no pattern makes it take long. */

import globrex from "globrex";

export type Matcher = (text: string) => boolean;

/** The expression must match the whole text. One that Go would refuse matches nothing. */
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
