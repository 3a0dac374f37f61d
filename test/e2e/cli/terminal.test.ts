// What differs when a person runs portmend at a terminal.
import { expect, test } from "vitest";
import { resource } from "../../support/manifests.ts";
import { BIN, exec, file, tree } from "../../support/run.ts";

function onTerminal(command, env = {}) {
  const { NO_COLOR: _, ...inherited } = process.env;
  return exec("script", ["-qec", command, "/dev/null"], { env: { ...inherited, BIN, ...env }, timeout: 30_000 }).stdout;
}

test("with a terminal on stdin and no arguments, it prints help", () => {
  expect(onTerminal('"$BIN"')).toContain("Usage");
});

test("check has colour on a terminal, unless NO_COLOR is set", () => {
  const FILE = file(resource("Service", "0"));
  expect(onTerminal('"$BIN" check "$FILE"', { FILE })).toContain("\x1b[1;31merror");
  expect(onTerminal('"$BIN" check "$FILE"', { FILE, NO_COLOR: "1" })).toMatch(/^error\[[^\p{Cc}]*\r\n/u);
});

test("a long check shows its progress on a terminal, and clears it before the report", () => {
  const ROOT = tree({
    "a/kustomization.yaml": { resources: ["a.yaml"] },
    "a/a.yaml": resource("Service", "80"),
    "slow.sh": "#!/bin/sh\nsleep 1.2\n",
  });
  exec("mv", ["slow.sh", "kustomize"], { cwd: ROOT });
  const shown = onTerminal('PATH="$ROOT:$PATH" "$BIN" check "$ROOT"', { ROOT });
  expect(shown).toContain("Checked 1 of 1\r\x1b[K0 errors");
});
