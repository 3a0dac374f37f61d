// Bundles src/ into one executable file, dist/portmend.cjs.
import { chmodSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { buildSync } from "esbuild";

const outfile = "dist/portmend.cjs";

/** The folders of the packages that these files come from. esbuild writes paths with `/` on every system. */
function packagesOf(paths) {
  const folders = paths.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
  return [...new Set(folders)].sort();
}

/** A package's name and licence, as a comment. */
function licenceOf(folder) {
  const { name } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} is bundled, but has no licence file to include`);
  const text = readFileSync(join(folder, file), "utf8").replaceAll("*/", "* /");
  return `/*! ${name}\n${text}*/\n`;
}

const yamlFolder = dirname(createRequire(import.meta.url).resolve("yaml/package.json"));

const { outputFiles, metafile } = buildSync({
  entryPoints: ["src/main.ts"],
  outfile,
  write: false,
  metafile: true,
  bundle: true,
  minify: true,
  platform: "node",
  target: "node20",
  supported: {
    // A real import() would start Node's ES module loader, which takes longer than loading the imported code.
    "dynamic-import": false,
    // At startup, V8 skips over an uncalled plain function much faster than over an uncalled arrow function.
    arrow: false,
  },
  // Use yaml's browser build. The Node build reads process.env for every token, which is slow, and prints every token
  // when LOG_TOKENS is set.
  alias: { yaml: join(yamlFolder, "browser/index.js") },
});
const licences = packagesOf(Object.keys(metafile.outputs[outfile].inputs)).map(licenceOf);

mkdirSync(dirname(outfile), { recursive: true });
writeFileSync(outfile, `#!/usr/bin/env node\n${outputFiles[0].text}${licences.join("")}`);
chmodSync(outfile, 0o755);
