// Shows a damaged example restored.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

const args = ["--originals", "examples/pipe/base.yaml", "examples/pipe/patched.yaml"];
console.log(`$ cat ${args[2]}\n${readFileSync(args[2], "utf8")}\n$ portmend ${args.join(" ")}`);
execFileSync(process.execPath, ["dist/portmend.cjs", ...args], { stdio: "inherit" });
