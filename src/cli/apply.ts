/** `portmend apply` */

import { InputError } from "../base/errors.ts";
import type { Reply } from "./reply.ts";

export async function applyCommand(_args: string[]): Promise<Reply> {
  throw new InputError("not built yet");
}
