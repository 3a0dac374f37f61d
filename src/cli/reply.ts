import { fstatSync } from "node:fs";

/** All that a command has to say. Nothing is printed until it is whole, so a failure leaves no partial output. */
export interface Reply {
  stdout: string;
  stderr: string;
  code: number;
}

/** The first test spares a pipe the time that Node's streams take to load. */
export function isTerminal(descriptor: 0 | 1 | 2): boolean {
  if (!fstatSync(descriptor).isCharacterDevice()) return false;
  return (descriptor === 0 ? process.stdin : descriptor === 1 ? process.stdout : process.stderr).isTTY === true;
}
