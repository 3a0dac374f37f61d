import { run } from "./cli/run.ts";

/** What a shell reports for a command whose reader went away. */
const BROKEN_PIPE = 141;

process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") process.stderr.write(`portmend: error: cannot write the output: ${error.message}\n`);
  process.exitCode = error.code === "EPIPE" ? BROKEN_PIPE : 2;
});

run(process.argv.slice(2)).then(({ stdout, stderr, code }) => {
  // Not process.exit, which would cut off what a slow reader has yet to take.
  process.exitCode = code;
  if (stderr) process.stderr.on("error", () => {}).write(stderr);
  process.stdout.write(stdout);
});
