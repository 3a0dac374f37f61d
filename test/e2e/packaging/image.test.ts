// The whole Dockerfile, built with buildah and run under each host.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { imageStore } from "../../support/buildah.ts";
import { testImage } from "../../support/image.ts";
import { projectFile, withTools } from "../../support/packaging.ts";
import { BIN, exec, ROOT, succeeded, tree } from "../../support/run.ts";

const store = imageStore();
afterAll(store.remove);
const image = await store.build("function");
const env = store.withDocker(image.config.Entrypoint);

test("it holds the bundle that the other tests run, and runs as nobody", () => {
  expect(readFileSync(`${image.files}/usr/local/bin/portmend`).equals(readFileSync(BIN))).toBe(true);
  expect(image.config.User).toBe("nobody");
});

test("it names one version of kustomize, which is the one that the tests run", () => {
  const [version] = succeeded(exec("kustomize", ["version"])).match(/\d+\.\d+\.\d+/);
  expect(new Set(projectFile("Dockerfile").match(/(?<=v)\d+\.\d+\.\d+/g))).toEqual(new Set([version]));
});

testImage(env);

test("kpt would look for a bare portmend:latest in its own catalog", () => {
  const root = tree({ Kptfile: projectFile("fn-config/kpt/Kptfile").replaceAll("docker.io/library/", "") });
  const { stderr } = exec("kpt", ["fn", "render", root], { env: { ...env, KPT_FN_RUNTIME: "docker" } });
  expect(stderr).toMatch(/no such image: \S*kpt\S*\/portmend:latest/);
});

test("for arm64 it takes kustomize from the release archive, and only with the right checksum", async () => {
  const cwd = tree({ "kustomize.sh": "for arm64\n" });
  succeeded(exec("tar", ["-czf", "archive", "--transform", "s/.sh//", "kustomize.sh"], { cwd }));
  const archive = readFileSync(`${cwd}/archive`);
  const server = createServer(({ url }, response) => {
    response.statusCode = /^\/kustomize\/(v[\d.]+)\/kustomize_\1_linux_arm64\.tar\.gz$/.test(url) ? 200 : 404;
    response.end(archive);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const flags = ["--platform", "linux/arm64", "--target", "kustomize", "--http-proxy=false"];
  flags.push("--build-arg", `KUSTOMIZE_RELEASES=http://127.0.0.1:${server.address().port}`);

  await expect(store.build("refused", ...flags)).rejects.toThrow(/did NOT match/);
  const sum = createHash("sha256").update(archive).digest("hex");
  const { files } = await store.build("arm64", ...flags, "--build-arg", `KUSTOMIZE_ARM64_SHA256=${sum}`);
  expect(readFileSync(`${files}/app/kustomize`, "utf8")).toBe("for arm64\n");
  expect(statSync(`${files}/app/kustomize`).mode & 0o777).toBe(0o755);
});

test("actionlint passes the release workflow, which uses the image's Node", () => {
  const workflow = ".github/workflows/release.yaml";
  const reply = exec("actionlint", [workflow], { cwd: ROOT, env: withTools(["packaging"]) });
  expect(reply).toEqual({ code: 0, stdout: "", stderr: "" });
  expect(projectFile("Dockerfile")).toContain(`node:${/node-version: (\d+)/.exec(projectFile(workflow))[1]}-`);
});
