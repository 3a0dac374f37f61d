/**
 * Stands between the user's `kubectl apply` and the API server, so that portmend can correct single requests:
 *
 *     kubectl apply -> the relay, on a loopback port -> kubectl proxy, on a private socket -> the API server
 *
 * The proxy acts with the user's credentials, so the relay requires a secret, which is kept in a private file.
 */

import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Agent, createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { get, type Json, listAt, textAt } from "../../base/data.ts";
import { explainError, messageOf } from "../../base/errors.ts";
import type { Workspace } from "../../base/workspace.ts";
import { flagValue, onlyFlags } from "../flags.ts";
import { connectionFlags, type Kubectl, showStderr } from "../kubectl.ts";
import { type ApiRequest, type ApiResponse, NoRelay, refusal, type Send } from "./api.ts";
import { withoutLogLines } from "./survey.ts";

export interface Relay {
  /** The flags that point kubectl at the relay. They replace the user's flags for the cluster and the credentials. */
  flags: string[];
  env: NodeJS.ProcessEnv;
  /** Installs a wrapper around every request. Until this is called, the relay forwards requests unchanged. */
  correctWith(corrector: (send: Send) => Send): void;
  close(): void;
}

/** `flags` are the user's kubectl flags. The `kubectl proxy` process ends when the workspace closes. */
export async function openRelay(kubectl: Kubectl, flags: string[], workspace: Workspace): Promise<Relay> {
  const folder = workspace.folder();
  const namespace = await namespaceOfContext(kubectl, flags);
  const send = await startProxy(kubectl, flags, join(folder, "api"));
  const secret = randomBytes(24).toString("hex");
  let answer = send;
  const server = createServer({ requestTimeout: 0 }, (incoming, outgoing) => {
    serve(incoming, outgoing, secret, answer).catch(() => outgoing.destroy());
  });
  // Keep idle connections open: kubectl does not retry a write whose connection closed just as the write began.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = server.address();
  const port = typeof address === "object" ? address?.port : undefined;

  // kubectl reaches the relay directly: this config has no `proxy-url`, and Go ignores HTTP_PROXY for loopback.
  const [kubeconfig, cache] = [join(folder, "kubeconfig"), join(folder, "cache")];
  const config = {
    "current-context": "portmend",
    clusters: [{ name: "portmend", cluster: { server: `http://127.0.0.1:${port}` } }],
    // Over plain HTTP kubectl sends no token, so the secret travels as the name of a user to impersonate.
    users: [{ name: "portmend", user: { as: secret } }],
    contexts: [{ name: "portmend", context: { cluster: "portmend", user: "portmend", namespace } }],
  };
  writeFileSync(kubeconfig, JSON.stringify(config), { mode: 0o600 });
  return {
    flags: [`--kubeconfig=${kubeconfig}`, `--cache-dir=${cache}`, ...onlyFlags(flags, ["kuberc", "request-timeout"])],
    env: { KUBECONFIG: kubeconfig, KUBECACHEDIR: cache },
    correctWith(corrector) {
      answer = corrector(send);
    },
    close: () => server.close().closeAllConnections(),
  };
}

/**
 * The namespace of the user's context. If the context has none, kubectl falls back to the same default under the
 * relay's kubeconfig as under the user's.
 *
 * `contextOf` cannot serve here. It uses `--minify`, which fails on a context whose user or cluster is not defined, and
 * it takes any failure for "no namespace". The apply would then write to the wrong namespace.
 */
async function namespaceOfContext(kubectl: Kubectl, flags: string[]): Promise<string | undefined> {
  const view = ["config", "view", "--output=json", "--minify=false", ...onlyFlags(flags, ["kubeconfig", "kuberc"])];
  const { code, stdout, stderr } = await kubectl(view);
  if (code !== 0) throw new NoRelay(stderr.trim());
  const config: Json = JSON.parse(String(stdout));
  const name = flagValue(flags, "context") || textAt(config, "current-context");
  const context = listAt(config, "contexts").find((candidate) => get(candidate, "name") === name);
  return textAt(context, "context", "namespace");
}

const POLL_MS = 10;

/** The proxy gets portmend's stdin, since the proxy is the process that may ask the user to log in. */
async function startProxy(kubectl: Kubectl, flags: string[], socketPath: string): Promise<Send> {
  const agent = new Agent({ keepAlive: true });
  const send: Send = async ({ method, url, headers, body }) => {
    const outgoing = request({ agent, socketPath, method, path: url, headers: { ...headers, host: "localhost" } });
    const [incoming]: IncomingMessage[] = await once(outgoing.end(body), "response");
    if (!incoming) throw new Error("kubectl proxy sent no response");
    return { status: incoming.statusCode ?? 0, headers: endToEnd(incoming), body: await buffer(incoming) };
  };
  const args = ["proxy", `--unix-socket=${socketPath}`, "--disable-filter", "--append-server-path"];
  let [isListening, failure]: [boolean, string | undefined] = [false, undefined];
  const onStderr = (text: string): void =>
    showStderr(/^error: /i.test(text) && !isListening ? "" : withoutLogLines(text));
  kubectl([...args, ...connectionFlags(flags)], { sharesStdin: true, isTethered: true, onStderr }).then(
    ({ stderr }) => (failure = stderr.trim().split("\n").at(-1) || "kubectl proxy ended"),
    (error) => (failure = messageOf(error)),
  );
  for (; failure === undefined; await setTimeout(POLL_MS)) {
    const probe = await send({ method: "GET", url: "/api", headers: {}, body: Buffer.alloc(0) }).catch(() => undefined);
    if (!probe) continue;
    isListening = true;
    if (probe.status === 401 || probe.status >= 500)
      throw new NoRelay(`the API server answers with status ${probe.status}`);
    return send;
  }
  throw new NoRelay(failure);
}

async function serve(incoming: IncomingMessage, outgoing: ServerResponse, secret: string, send: Send): Promise<void> {
  const [wanted, given] = [Buffer.from(secret), Buffer.from(String(incoming.headers["impersonate-user"]))];
  let response: ApiResponse = refusal(401, "Unauthorized", "this port serves only the kubectl that portmend runs");
  if (given.length === wanted.length && timingSafeEqual(given, wanted)) {
    const { method = "GET", url = "/" } = incoming;
    const received: ApiRequest = { method, url, headers: endToEnd(incoming), body: await buffer(incoming) };
    response = await send(received).catch((error) => refusal(502, "InternalError", explainError(error)));
  }
  outgoing.writeHead(response.status, response.headers).end(response.body);
}

/**
 * Headers that the relay drops: those that apply to a single hop, and those that a corrected body would make untrue.
 * `kubectl proxy` negotiates compression by itself.
 */
const OF_ONE_HOP =
  /^(?:authorization|impersonate-.*|connection|keep-alive|content-length|transfer-encoding|accept-encoding)$/;

function endToEnd({ headersDistinct }: IncomingMessage): ApiRequest["headers"] {
  return Object.fromEntries(Object.entries(headersDistinct).filter(([name]) => !OF_ONE_HOP.test(name)));
}
