// Needs Docker and kustomize.
import { beforeAll, expect, test } from "vitest";
import { runExample } from "../support/examples.ts";
import { exec, ROOT, succeeded } from "../support/run.ts";

beforeAll(() => void succeeded(exec("docker", ["build", "-t", "portmend:latest", ROOT])));

/** Runs the image as kustomize and kpt do. */
const run = (...args) => succeeded(exec("docker", ["run", "--rm", "--network", "none", "--user", "nobody", ...args]));

test("the image runs as nobody, with no network", () => {
  expect(run("portmend:latest", "--help")).toContain("Usage");
});

test("the image's own kustomize builds a tree that is mounted read-only", () => {
  const mount = `type=bind,src=${ROOT}/examples/build,dst=/repo,readonly`;
  expect(run("--mount", mount, "portmend:latest", "build", "/repo/prod")).toContain("protocol: UDP");
});

test("kustomize runs the pair from the image", () => runExample("container", process.env));
