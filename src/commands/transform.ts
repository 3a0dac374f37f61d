/** What the function does to its items, in each of its modes. */

import type { Inventory, Restorer } from "../inventory/inventory.ts";
import { checkAll } from "./check/check.ts";
import { withoutSkipped } from "./check/skip.ts";
import type { Outcome } from "./outcome.ts";
import { recordAll } from "./record.ts";
import { restoreAll } from "./restore/restore.ts";

export function transform(inventory: Inventory, restorer?: Restorer): Outcome {
  switch (inventory.settings.mode) {
    case "restore":
      return restoreAll(inventory, restorer);
    case "record":
      return recordAll(inventory);
    case "check":
      return { changes: [], findings: withoutSkipped(checkAll(inventory, restorer), inventory) };
  }
}
