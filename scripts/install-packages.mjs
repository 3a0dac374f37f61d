// Installs the locked packages unless they are there, so that a fresh clone builds with one command.
import { spawnSync } from "node:child_process";

// The npm that started this passes its own flags down, such as --global, --omit=dev and --dry-run.
const OVERRIDES = "--no-global --prefix=. --include=dev --no-dry-run --loglevel=error";

// On Windows npm is a batch file, which only a shell can start.
const npm = (command, stdio) => spawnSync(`npm ${command} ${OVERRIDES}`, { shell: true, stdio }).status === 0;

const installed = npm("ls", "ignore");
// All goes to stderr, since `npm pack` keeps stdout for the package's name.
if (!installed && !npm("ci --ignore-scripts", ["ignore", process.stderr, process.stderr])) process.exit(1);
