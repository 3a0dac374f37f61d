import { codeOf, messageOf } from "./base/errors.ts";
import { run } from "./cli/run.ts";
import { writeAll } from "./yaml/read/bytes.ts";

/** The exit code that a shell reports for SIGPIPE, as when the output is piped to `head`. */
const BROKEN_PIPE = 141;

run(process.argv.slice(2)).then(({ stdout, stderr, code }) => {
  try {
    writeAll(2, stderr);
    writeAll(1, stdout);
  } catch (error) {
    if (codeOf(error) === "EPIPE") process.exit(BROKEN_PIPE);
    console.error(`portmend: error: cannot write the output: ${messageOf(error)}`);
    process.exit(2);
  }
  process.exit(code);
});
