import { fstatSync } from "node:fs";
import type { Terminal } from "./report/text.ts";

/** A command's whole output. Nothing is printed until the reply is complete, so a failure leaves no partial output. */
export interface Reply {
  stdout: string;
  stderr: string;
  code: number;
}

/** `fstat` comes first, so that a run in a pipe does not pay for loading Node's streams. */
export function isTerminal(descriptor: 0 | 1 | 2): boolean {
  if (!fstatSync(descriptor).isCharacterDevice()) return false;
  return (descriptor === 0 ? process.stdin : descriptor === 1 ? process.stdout : process.stderr).isTTY === true;
}

const WIDEST = 120;

/** How text for people is laid out on stdout. */
export function terminal(): Terminal {
  if (!isTerminal(1)) return { hasColour: false, width: WIDEST };
  return {
    hasColour: !process.env.NO_COLOR && process.env.TERM !== "dumb",
    width: Math.min(Math.max(process.stdout.columns || WIDEST, 60), WIDEST),
  };
}
