import type { JsonMap } from "../base/data.ts";
import { type Deployer, managersOf } from "../krm/live.ts";
import type { Authorship } from "../ports/foreign.ts";
import type { PortList } from "../ports/lists.ts";

/** Who set each field of a live object's list, by its managedFields. */
export function authorsIn(data: JsonMap, list: PortList, deployer: Deployer): Authorship {
  return (entry, field) => {
    const index = list.ports.find((port) => port.entry === entry)?.index;
    const managers = index === undefined ? [] : managersOf(data, [...list.path, index, field]);
    if (managers.length === 0) return undefined;
    return managers.includes(deployer.manager) ? "deployer" : "other";
  };
}
