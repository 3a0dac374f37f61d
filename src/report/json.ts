import type { Finding } from "../findings/finding.ts";
import { toResult } from "./results.ts";

export function formatJson(findings: Finding[]): string {
  return `${JSON.stringify(findings.map(toResult), null, 2)}\n`;
}
