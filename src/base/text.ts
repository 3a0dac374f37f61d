/** Text from the input: making it safe to show, and comparing it. */

const LONGEST_QUOTE = 64;

/**
 * It cannot end a line, steer a terminal or turn the text around it backwards. Nor can it be a command to a CI runner:
 * GitHub takes `::` at the start of a line for one, and both it and Azure take `##name[` anywhere.
 */
export function oneLine(text: string): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]|:(?=:)(?<=^\s*:)|#(?=#\w{0,9}\[)/gu, escaped);
}

/** For a value that a message quotes. No valid name or number is that long. */
export function shortened(text: string, longest = LONGEST_QUOTE): string {
  return text.length > longest ? `${text.slice(0, longest - 3)}...` : text;
}

/** As Go compares the names of JSON fields, for which the long s and the Kelvin sign are letters like any other. */
export function foldCase(name: string): string {
  return name.toUpperCase().toLowerCase();
}
