// Bundles src/ into the one-file bin.
import { chmodSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { buildSync } from "esbuild";

const folderOf = (name) => dirname(createRequire(import.meta.url).resolve(`${name}/package.json`));
const licence = (name) => `/*! ${name}\n${readFileSync(join(folderOf(name), "LICENSE"), "utf8")}*/`;

const outfile = "dist/portmend.cjs";

buildSync({
  entryPoints: ["src/main.ts"],
  outfile,
  bundle: true,
  minify: true,
  platform: "node",
  target: "node20",
  // A real import() would start Node's module loader, which costs more than what it loads here.
  supported: { "dynamic-import": false },
  // yaml's Node build reads process.env for every token, which is slow, and prints them all when LOG_TOKENS is set.
  alias: { yaml: join(folderOf("yaml"), "browser/index.js") },
  banner: { js: "#!/usr/bin/env node" },
  footer: { js: ["yaml", "zod"].map(licence).join("\n") },
});
chmodSync(outfile, 0o755);
