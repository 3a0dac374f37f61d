/** Quotes the faulty entry or reference from its file. Nothing else is quoted, since nearby lines may hold secrets. */

import { isMap, type Json, type JsonMap } from "../base/data.ts";
import type { WrittenValue } from "../base/errors.ts";
import { perObject } from "../base/memo.ts";
import { shortened } from "../base/text.ts";
import type { Finding } from "../kubernetes/findings/finding.ts";
import { NOT_CHECKED } from "./rules/unchecked.ts";

const ENTRY_FIELD = /^(?:name|protocol|appProtocol|hostIP|number|\$patch|(?:target|node|container|host|end)Port|port)$/;
const PORT_FIELD = /^(?:\w*[pP]ort|protocol|appProtocol|number|type|allocateLoadBalancerNodePorts)$/;
const MOST_LINES = 10;
const LONGEST_LINE = 100;

export function excerptOf({ place, rule }: Finding): Finding["excerpt"] {
  const around = rule === NOT_CHECKED ? [] : (place?.written?.() ?? []);
  const [innermost] = around;
  const written = around.slice(0, 2).find(isEntry) ?? (innermost && isPortField(innermost) ? innermost : undefined);
  if (!written) return undefined;
  const lines = written.text().split(/\r?\n/).slice(0, MOST_LINES);
  const indentation = Math.min(...lines.filter((line) => line.trim()).map((line) => line.search(/\S/)));
  return { lines: lines.map((line) => shortened(line.slice(indentation), LONGEST_LINE)), firstLine: written.firstLine };
}

const isScalar = (value: Json): boolean => typeof value !== "object" || value === null;

/**
 * A mapping with an unknown field does not count as a port entry. It may be something else that slipped into the list,
 * such as an environment variable.
 */
function isEntry({ path, value }: WrittenValue): boolean {
  const isPort = path.at(-2) === "ports" || path.at(-1) === "port";
  return isPort && isMap(value) && hasOnlyEntryFields(value);
}

/** Cached, since each unknown field of an entry gives a finding, and each finding asks again. */
const hasOnlyEntryFields = perObject((entry: JsonMap) =>
  Object.entries(entry).every(([field, item]) => ENTRY_FIELD.test(field) && isScalar(item)),
);

function isPortField({ path, value }: WrittenValue): boolean {
  return PORT_FIELD.test(String(path.at(-1))) && isScalar(value);
}
