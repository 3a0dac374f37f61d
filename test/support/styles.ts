// Writes data as YAML in many of the ways that people and tools do, independently of the code under test.
import fc from "fast-check";

/** The choices that make up a style. A 0 or a missing choice picks the plainest form, to which a failure shrinks. */
export const anyStyle = fc.noBias(fc.array(fc.nat(999), { maxLength: 1000, size: "max" }));

export function chooser(style) {
  let used = 0;
  const next = () => (style[used++] ?? 0) / 1000;
  const below = (n) => Math.floor(next() * n);
  return { below, chance: (p) => p >= 1 || next() > 1 - p, pick: (items) => items[below(items.length)] };
}

export const TRICKY_TEXT = [
  "---\nkind: Service\nspec:\n  ports:\n  - port: 1\n",
  "...\n",
  "a\n\n# b\n",
  "keep\n\n\n",
  "line\n",
  "a - kind: List",
  "Größe ☕ 𝄞",
  "a: b",
  "# no",
  "yes",
  "0644",
  "",
  "it's",
  'say "hi"',
  "- x",
  "[a, {b",
];

const isCollection = (value) => typeof value === "object" && value !== null;
const entriesOf = (value) => (Array.isArray(value) ? value.map((item) => [undefined, item]) : Object.entries(value));

/** With `go`, the text may also use forms that Go's readers accept and the YAML specification forbids. */
export function styled(data, d, { anchors = d.chance(0.3), flow = d.pick([0, 0.1, 0.4]), go = false } = {}) {
  const step = d.pick([2, 2, 4, 1]);
  const anchored = [];
  let names = 0;
  const pad = (width) => " ".repeat(width);
  const comment = () => (d.chance(0.15) ? d.pick([" # note", "  # é: [", " #"]) : d.chance(0.05) ? "  " : "");
  const gap = (indent) => (d.chance(0.1) ? d.pick(["\n", `${pad(indent)}# above\n`, "# margin\n"]) : "");

  function scalar(value) {
    if (value === null) return d.pick(["null", "~"]);
    if (typeof value !== "string") return String(value);
    if (/^[a-z][\w./-]*$/i.test(value) && !/^(y|n|yes|no|on|off|null|true|false)$/i.test(value) && !d.chance(0.2))
      return value;
    return !value.includes("\n") && d.chance(0.5) ? `'${value.replaceAll("'", "''")}'` : JSON.stringify(value);
  }

  /** A quoted value that is folded at a space or a line end, and goes on at any column. */
  function folded(value) {
    const newLine = () => `\n${pad(d.pick([0, 0, 2, 4]))}`;
    if (/^[^\n]+\n$/.test(value)) return `'${value.replaceAll("'", "''").replace("\n", () => `\n${newLine()}`)}'`;
    return JSON.stringify(value)
      .replace(/(?<=\S) (?=\S)/, newLine)
      .replaceAll("'", "\\'");
  }

  const alias = (value) => anchors && d.chance(0.7) && anchored.find((one) => one.json === JSON.stringify(value));

  function withAnchor(value, write) {
    const name = anchors && d.chance(0.35) ? `a${names++}` : undefined;
    const text = write(name ? `&${name} ` : "");
    if (name) anchored.push({ name, value, json: JSON.stringify(value) });
    return text;
  }

  function inline(value, indent) {
    const known = alias(value);
    if (known) return `*${known.name} `;
    return withAnchor(value, (anchor) => {
      if (go && typeof value === "string" && d.chance(0.4)) return anchor + folded(value);
      if (!isCollection(value)) return anchor + scalar(value);
      const items = entriesOf(value).map(
        ([key, item]) => (key === undefined ? "" : `${scalar(key)}: `) + inline(item, indent + 2),
      );
      const space = d.chance(0.25) ? `\n${pad(go ? d.below(indent + 3) : indent + 2)}` : d.pick(["", " "]);
      const body = items.join(`,${space || " "}`) + (items.length > 0 && d.chance(0.15) ? "," : "");
      const [open, close] = Array.isArray(value) ? "[]" : "{}";
      return anchor + open + space + body + space + close;
    });
  }

  function block(value, indent) {
    let entries = entriesOf(value);
    let merge = "";
    const covers = (base) =>
      isCollection(base) &&
      !Array.isArray(base) &&
      Object.keys(base).length > 0 &&
      Object.keys(base).every((key) => Object.hasOwn(value, key));
    const base = anchors && !Array.isArray(value) && d.chance(0.6) && anchored.find((one) => covers(one.value));
    if (base) {
      merge = `${pad(indent)}${go && d.chance(0.5) ? "!!merge " : ""}<<: *${base.name}\n`;
      entries = entries.filter(([key, item]) => JSON.stringify(base.value[key]) !== JSON.stringify(item));
    }
    return merge + entries.map(([key, item], i) => entry(key, item, indent, i < entries.length - 1)).join("");
  }

  function entry(key, value, indent, mayGap) {
    const lead = pad(indent) + (key === undefined ? "-" : `${scalar(key)}${d.chance(0.03) ? " " : ""}:`);
    if (typeof value === "string" && /^\S.*\n$/s.test(value) && d.chance(0.7)) {
      return `${lead} |${value.endsWith("\n\n") ? "+" : ""}\n${value.replace(/^(?=.)/gm, pad(indent + step))}`;
    }
    const after = mayGap ? gap(indent) : "";
    if (value === null && d.chance(0.5)) return `${lead}${comment()}\n${after}`;
    if (!isCollection(value) || entriesOf(value).length === 0 || d.chance(flow) || alias(value)) {
      return `${lead} ${inline(value, indent)}${comment()}\n${after}`;
    }
    return withAnchor(value, (anchor) => {
      if (key === undefined && !anchor && !d.chance(0.1)) {
        const width = d.pick([2, 2, 2, 4]);
        return lead + block(value, indent + width).slice(indent + 1);
      }
      const deeper = key !== undefined && Array.isArray(value) && d.chance(0.5) ? indent : indent + step;
      // kpt itself garbles a comment beside an anchor.
      const note = go && anchor ? "" : comment();
      return `${lead}${anchor && ` ${anchor.trim()}`}${note}\n${gap(deeper)}${block(value, deeper)}`;
    });
  }

  if (d.chance(0.08)) return `${JSON.stringify(data, null, d.pick([0, 2, "\t"]))}\n`;
  return d.chance(0.05) ? `${inline(data, 0)}\n` : block(data, d.chance(0.03) ? 2 : 0);
}

/** Documents as one file, with its markers, directives, byte order mark and line ends. */
export function saved(documents, d) {
  const marker = () =>
    d.pick(["---\n", "---\n", "--- # next\n", "---\n# empty\n---\n", "...\n---\n", "...\n%YAML 1.2\n---\n"]);
  const lf =
    d.pick(["", "", "---\n", "# head\n\n", "%YAML 1.2\n---\n"]) +
    documents.map((text, i) => (i ? marker() : "") + text).join("");
  const crlf = d.pick([0, 0, 0, 1, 0.5]);
  const ended = lf.replace(/\n/g, () => (d.chance(crlf) ? "\r\n" : "\n"));
  return (d.chance(0.1) ? "\uFEFF" : "") + (!lf.includes("|") && d.chance(0.2) ? ended.trimEnd() : ended);
}
