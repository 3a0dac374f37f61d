import { opening } from "./split.ts";

/** Several files' texts as one YAML stream. */
export function joinStreams(texts: string[]): string {
  if (texts.length === 1) return texts.join("");
  const lineEnd = texts[0]?.includes("\r\n") ? "\r\n" : "\n";
  const parts = texts.map((whole, i) => {
    const text = whole.replace(/^\uFEFF/, "");
    const start = opening(text);
    // kubectl would take a stream that opens with a brace for JSON to its end.
    const marked = i === 0 ? !start.startsWith("{") : /^---(?:\s|$)/.test(start);
    const marker = marked ? "" : (start.startsWith("%") ? "..." : "---") + lineEnd;
    return marker + text + (text.endsWith("\n") ? "" : lineEnd);
  });
  return parts.join("");
}
