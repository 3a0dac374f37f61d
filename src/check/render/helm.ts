/** Runs the user's helm, and fetches charts with it. */

import { existsSync, readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { listAt, textAt } from "../../base/data.ts";
import { InputError, type Place, TimeLimit } from "../../base/errors.ts";
import { MEMORY_LIMIT, type Run } from "../../base/processes.ts";
import { shortened } from "../../base/text.ts";
import type { Context } from "../../kustomize/follow.ts";
import { flagValues } from "../../kustomize/run.ts";
import { decode } from "../../yaml/read/bytes.ts";
import type { Capabilities, RemoteChart } from "./deployable.ts";

/** A template can loop for as long as it likes, and a server need never answer. */
const TIMEOUT_SECONDS = 120;

const LAST_SLASHES = /(?<!\/)\/+$/;

/** It has no terminal and no stdin, so it cannot ask for a password. */
export function runHelm(args: string[], cwd: string, { workspace, flags }: Context): Promise<Run> {
  const command = flagValues(flags, "helm-command").at(-1) ?? "helm";
  const program = basename(command) === command ? command : resolve(command);
  // A pull has no such limit, since the index of a large repository takes more memory than any chart.
  const memoryLimit = args[0] === "template" ? MEMORY_LIMIT : undefined;
  return workspace.run(program, args, { cwd, timeoutSeconds: TIMEOUT_SECONDS, memoryLimit });
}

/** Helm's flags, or with the prefix `helm-` kustomize's, which hands each value to Helm as an argument of its own. */
export function capabilityFlags(cluster: Capabilities | undefined, prefix = ""): string[] {
  const { kubeVersion, apiVersions = [] } = cluster ?? {};
  const flags = (name: string, values: string[]): string[] =>
    values.filter((value) => /^\w[\w./+-]*$/.test(value)).map((value) => `--${prefix}${name}=${value}`);
  return [...flags("kube-version", kubeVersion ? [kubeVersion] : []), ...flags("api-versions", apiVersions)];
}

/** From the URL of the chart itself, and a tag, a range or a digest. A tag has `_` where the version has `+`. */
export function ociChart(url: string, reference: string): RemoteChart {
  const [, above = "", name = ""] = /^(.*)\/([^/]+)\/?$/s.exec(url) ?? [];
  if (reference.startsWith("sha256:")) return { url: above, name, version: "", digest: reference };
  return { url: above, name, version: reference === "latest" ? "" : reference.replaceAll("_", "+") };
}

/**
 * The folder that it is unpacked in. Each version is fetched once, and all who ask for one that cannot be had get the
 * same error, at the place of the first.
 */
export function fetchChart(chart: RemoteChart, place: Place, context: Context): Promise<string> {
  const { name, version, digest = "" } = chart;
  const url = chart.url.replace(LAST_SLASHES, "");
  // No message quotes the URL, which may hold a token.
  const title = shortened(`${name} ${version}`.trim());
  // With no remedy of its own, the cause is the network.
  const failure = (cause: string, remedy?: string): InputError =>
    new InputError(`Helm cannot fetch the chart ${title}: ${cause}`, place, remedy, remedy ? "chart" : "network");

  async function download(): Promise<string> {
    // For any other scheme Helm would run a plugin.
    if (!/^(?:https?|oci):\/\/\S+$/.test(url))
      throw failure("its repository has no http, https or oci URL", "Correct the URL");
    if (!/^\w[\w.+-]*(?:\/\w[\w.+-]*)*$/.test(name) || !/^(?:sha256:[\da-f]+)?$/.test(digest))
      throw failure("that is not the name of a chart", "Correct the name");
    const folder = context.workspace.folder();
    let stderr = "";
    for await (const args of waysTo({ ...chart, url }, folder, context)) {
      const run = await runHelm(
        ["pull", "--untar", ...(version ? [`--version=${version}`] : []), ...args],
        folder,
        context,
      );
      const unpacked = readdirSync(folder).find((one) => existsSync(join(folder, one, "Chart.yaml")));
      if (run.code === 0 && unpacked) return join(folder, unpacked);
      stderr += run.stderr;
    }
    const known = CAUSES.find(({ pattern }) => pattern.test(stderr));
    throw failure(known?.cause ?? "its repository does not answer", known?.remedy);
  }

  return context.workspace.once(JSON.stringify(["chart", url, name, version, digest]), () =>
    download().catch((error: unknown) => {
      throw error instanceof TimeLimit ? failure(error.problem) : error;
    }),
  );
}

/** The arguments of each `helm pull` to try. */
async function* waysTo(chart: RemoteChart, cwd: string, context: Context): AsyncGenerator<string[]> {
  const { url, name, digest, isPlainHttp } = chart;
  if (url.startsWith("oci://")) {
    const reference = ["--", `${url}/${name}${digest ? `@${digest}` : ""}`];
    if (!isPlainHttp) yield reference;
    // As for Docker, a registry on this machine need have no TLS.
    if (isPlainHttp || /^oci:\/\/(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?(?:\/|$)/.test(url))
      yield ["--plain-http", ...reference];
    return;
  }
  yield [`--repo=${url}`, "--", name];
  // Helm uses the password of `helm repo add` only for a repository that is called by its name.
  const { code, stdout } = await runHelm(["repo", "list", "--output=json"], cwd, context);
  const added = code === 0 ? listAt(decode(stdout, "Helm's output").documents[0]?.data) : [];
  const same = added.find((one) => textAt(one, "url")?.replace(LAST_SLASHES, "") === url);
  if (same) yield ["--", `${textAt(same, "name")}/${name}`];
}

const CAUSES = [
  {
    pattern: /\b40[13]\b(?!\.)|unauthorized|basic credential|denied/i,
    cause: "its repository wants a login",
    remedy: "Log in with `helm registry login` or `helm repo add`",
  },
  {
    pattern: /not found|could not locate a version|no chart (?:version|name) found|improper constraint|name unknown/i,
    cause: "its repository has no such chart or version",
    remedy: "Correct the name or version",
  },
];
