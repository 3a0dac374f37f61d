// Installs the packages of package-lock.json if any is missing, so that a fresh clone builds with one command.
import { spawnSync } from "node:child_process";

// These flags cancel those that the parent npm passes down, such as --global, --omit=dev and --dry-run.
const OVERRIDES = "--no-global --prefix=. --include=dev --no-dry-run --loglevel=error";

// On Windows npm is a batch file, which only a shell can start.
const npm = (command, stdio) => spawnSync(`npm ${command} ${OVERRIDES}`, { shell: true, stdio }).status === 0;

const installed = npm("ls", "ignore");
// All output goes to stderr, since `npm pack` reserves stdout for the tarball's name.
if (!installed && !npm("ci --ignore-scripts", ["ignore", process.stderr, process.stderr])) process.exit(1);
