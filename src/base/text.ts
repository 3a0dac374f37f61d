/** Makes text from the input safe to print, and compares such text. */

const LONGEST_QUOTE = 64;

/**
 * Escapes text so that printing it cannot break the line, control the terminal or reverse the writing direction.
 * Commands to a CI runner are escaped too: GitHub Actions obeys `::` at the start of a line, and both GitHub Actions
 * and Azure Pipelines obey `##name[` anywhere.
 */
export function oneLine(text: string): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]|:(?=:)(?<=^\s*:)|#(?=#\w{0,9}\[)/gu, escaped);
}

/** Truncates a value that a message quotes. Every valid port name and number fits the default length. */
export function shortened(text: string, longest = LONGEST_QUOTE): string {
  return text.length > longest ? `${text.slice(0, longest - 3)}...` : text;
}

/** Folds case as Go does when matching JSON field names, so the long s equals `s` and the Kelvin sign equals `k`. */
export function foldCase(name: string): string {
  return name.toUpperCase().toLowerCase();
}
