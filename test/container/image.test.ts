// Needs Docker and kustomize.
import { beforeAll, expect, test } from "vitest";
import { runExample } from "../support/examples.ts";
import { exec, ROOT, succeeded } from "../support/run.ts";

beforeAll(() => void succeeded(exec("docker", ["build", "-t", "portmend:latest", ROOT])));

test("the image runs as nobody, with no network", () => {
  expect(
    succeeded(exec("docker", ["run", "--rm", "--network", "none", "--user", "nobody", "portmend:latest", "--help"])),
  ).toContain("Usage");
});

test("kustomize runs the pair from the image", () => runExample("container", process.env));
