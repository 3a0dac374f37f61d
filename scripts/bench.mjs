// Runs every benchmark in bench/rows/, or only the named files: `npm run bench -- json`. docs/limits.md has the method
// and the figures.
import { readdirSync } from "node:fs";

const rows = new URL("bench/rows/", import.meta.url);
const named = process.argv.slice(2).map((name) => `${name}.mjs`);

for (const file of named.length > 0 ? named : readdirSync(rows)) await import(new URL(file, rows));
