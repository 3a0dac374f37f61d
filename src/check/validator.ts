/** The KRM function in mode `check`. */

import type { JsonMap } from "../base/data.ts";
import { mutatorLeavesImplicit, upstreamTest } from "../function/krm/hosts.ts";
import type { Inventory } from "../function/krm/inventory.ts";
import type { Finding } from "../kubernetes/findings/finding.ts";
import { IMPLICIT_PROTOCOL } from "./rules/advice.ts";
import { checkAll, withoutSkipped } from "./rules/check.ts";

/** Leaves out `implicit-protocol` for the resources in which the restoring function leaves TCP implicit on purpose. */
export function validatorFindings(inventory: Inventory): Finding[] {
  const items = inventory.resources.map(({ data }) => data);
  const { explicitProtocols = mutatorLeavesImplicit(items) ? false : undefined } = inventory.settings;
  const tracksUpstream = upstreamTest(items);
  const staysImplicit = (data: JsonMap): boolean => !(explicitProtocols ?? !tracksUpstream(data));
  return withoutSkipped(checkAll(inventory), inventory).filter(
    ({ rule, resource }) => rule !== IMPLICIT_PROTOCOL || !resource || !staysImplicit(resource.data),
  );
}
