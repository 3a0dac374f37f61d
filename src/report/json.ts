import type { Graded } from "../findings/severity.ts";
import { toResult } from "./results.ts";

export function formatJson(findings: Graded[]): string {
  return `${JSON.stringify(findings.map(toResult), null, 2)}\n`;
}
