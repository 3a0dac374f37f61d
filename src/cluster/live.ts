/** Reads what a cluster has now, for `check --live`. */

import { InputError } from "../base/errors.ts";
import type { Workspace } from "../base/workspace.ts";
import type { Resource } from "../yaml/read/resources.ts";

export function liveReader(_flags: string[], _workspace: Workspace): (manifests: Resource[]) => Promise<Resource[]> {
  throw new InputError("not built yet");
}
