import { fstatSync } from "node:fs";

/** All that a command has to say. Nothing is printed until it is whole, so a failure leaves no partial output. */
export interface Reply {
  stdout: string;
  stderr: string;
  code: number;
}

/** The first test spares a pipe the time that Node's streams take to load. */
export function isTerminal(descriptor: 0 | 1): boolean {
  return (
    fstatSync(descriptor).isCharacterDevice() && (descriptor === 0 ? process.stdin : process.stdout).isTTY === true
  );
}
