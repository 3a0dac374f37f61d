// A chart repository and an OCI registry on loopback. Each server is a separate process, since the tests block while a
// program runs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { vi } from "vitest";
import { exec, succeeded, tree } from "./run.ts";

/** The chart repository's server. It logs each requested path, and requires a password below /private. */
const FILE_SERVER = `
const fs = require("node:fs");
require("node:http").createServer(({ url, headers }, response) => {
  fs.appendFileSync("requests", url + "\\n");
  const name = url.split("/").pop();
  if (url.startsWith("/private") && !headers.authorization) response.writeHead(401).end();
  else if (fs.existsSync(name)) response.end(fs.readFileSync(name));
  else response.writeHead(404).end();
}).listen(process.argv[1], "127.0.0.1");`;

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/**
 * Serves each chart from both the repository and the registry. A chart is given as the files of the folder chart/. The
 * returned `env` hides the user's Helm config.
 */
export async function serveCharts(charts) {
  const [site, home] = [tree({ requests: "" }), tree()];
  const folders = ["CACHE", "CONFIG", "DATA"].map((name) => [`HELM_${name}_HOME`, `${home}/${name}`]);
  const env = { ...process.env, ...Object.fromEntries(folders), DOCKER_CONFIG: home, NO_PROXY: "127.0.0.1" };
  const helm = (...args) => succeeded(exec("helm", args, { env }));
  for (const files of charts) helm("package", `${tree(files)}/chart`, "--destination", site);
  helm("repo", "index", site);

  const [port, registryPort] = [await freePort(), await freePort()];
  const config = { version: "0.1", storage: { inmemory: {} }, http: { addr: `127.0.0.1:${registryPort}` } };
  const servers = [
    spawn(process.execPath, ["--input-type=commonjs", "-e", FILE_SERVER, String(port)], { cwd: site, stdio: "ignore" }),
    spawn("docker-registry", ["serve", `${tree({ "config.yaml": config })}/config.yaml`], { stdio: "ignore" }),
  ];
  const stop = () => Promise.all(servers.map((server) => server.kill() && once(server, "exit")));
  const [url, registry] = [`http://127.0.0.1:${port}`, `127.0.0.1:${registryPort}/charts`];
  try {
    for (const address of [`${url}/index.yaml`, `http://127.0.0.1:${registryPort}/v2/`])
      await vi.waitFor(() => fetch(address), 30_000);
    for (const name of readdirSync(site).filter((one) => one.endsWith(".tgz")))
      helm("push", `${site}/${name}`, `oci://${registry}`, "--plain-http");
  } catch (error) {
    await stop();
    throw error;
  }
  const requests = () => readFileSync(`${site}/requests`, "utf8").split("\n").filter(Boolean);
  return { url, registry, env, helm, requests, stop };
}
