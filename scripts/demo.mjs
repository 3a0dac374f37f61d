// Shows the function restoring a lost port, called as kustomize and kpt call it.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

const file = "examples/function/resource-list.yaml";
const input = readFileSync(file, "utf8");
console.log(`$ cat ${file}\n${input}\n$ portmend < ${file}`);
execFileSync(process.execPath, ["dist/portmend.cjs"], { input, stdio: ["pipe", "inherit", "ignore"] });
