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

/** A template can loop forever, and a server may never answer. */
const TIMEOUT_SECONDS = 120;

const LAST_SLASHES = /(?<!\/)\/+$/;

/** Helm gets no terminal and no stdin, so it cannot ask for a password. */
export function runHelm(args: string[], cwd: string, { workspace, flags }: Context): Promise<Run> {
  const command = flagValues(flags, "helm-command").at(-1) ?? "helm";
  const program = basename(command) === command ? command : resolve(command);
  // `helm pull` gets no memory limit, since the index of a large repository takes more memory than any chart.
  const memoryLimit = args[0] === "template" ? MEMORY_LIMIT : undefined;
  return workspace.run(program, args, { cwd, timeoutSeconds: TIMEOUT_SECONDS, memoryLimit });
}

/**
 * The flags that describe the cluster to Helm, or with the prefix `helm-` to kustomize. A value that could pass for an
 * option is dropped, since kustomize hands each value to Helm as a separate argument.
 */
export function capabilityFlags(cluster: Capabilities | undefined, prefix = ""): string[] {
  const { kubeVersion, apiVersions = [] } = cluster ?? {};
  const flags = (name: string, values: string[]): string[] =>
    values.filter((value) => /^\w[\w./+-]*$/.test(value)).map((value) => `--${prefix}${name}=${value}`);
  return [...flags("kube-version", kubeVersion ? [kubeVersion] : []), ...flags("api-versions", apiVersions)];
}

/**
 * `url` ends in the chart's name, and `reference` is a tag, a version range or a digest. An OCI tag has `_` where the
 * chart's version has `+`.
 */
export function ociChart(url: string, reference: string): RemoteChart {
  const [, repository = "", name = ""] = /^(.*)\/([^/]+)\/?$/s.exec(url) ?? [];
  if (reference.startsWith("sha256:")) return { url: repository, name, version: "", digest: reference };
  return { url: repository, name, version: reference === "latest" ? "" : reference.replaceAll("_", "+") };
}

/**
 * Fetches a chart, and returns the folder that it is unpacked in. Each version is fetched once. If the fetch fails,
 * every caller gets the same error, with the first caller's `place`.
 */
export function fetchChart(chart: RemoteChart, place: Place, context: Context): Promise<string> {
  const { name, version, digest = "" } = chart;
  const url = chart.url.replace(LAST_SLASHES, "");
  // No message quotes the URL, which may hold a token.
  const title = shortened(`${name} ${version}`.trim());
  // A failure that is given no remedy counts as a network failure.
  const failure = (cause: string, remedy?: string): InputError =>
    new InputError(`Helm cannot fetch the chart ${title}: ${cause}`, place, remedy, remedy ? "chart" : "network");

  async function download(): Promise<string> {
    // For any other scheme Helm would run a plugin.
    if (!/^(?:https?|oci):\/\/\S+$/.test(url))
      throw failure("the repository's URL is not http, https or oci", "Correct the URL");
    if (!/^\w[\w.+-]*(?:\/\w[\w.+-]*)*$/.test(name) || !/^(?:sha256:[\da-f]+)?$/.test(digest))
      throw failure("the chart's name or digest is not valid", "Correct the name or digest");
    const folder = context.workspace.folder();
    let stderr = "";
    for await (const args of waysTo({ ...chart, url }, folder, context)) {
      const run = await runHelm(
        ["pull", "--untar", ...(version ? [`--version=${version}`] : []), ...args],
        folder,
        context,
      );
      const unpacked = readdirSync(folder).find((child) => existsSync(join(folder, child, "Chart.yaml")));
      if (run.code === 0 && unpacked) return join(folder, unpacked);
      stderr += run.stderr;
    }
    const known = CAUSES.find(({ pattern }) => pattern.test(stderr));
    throw failure(known?.cause ?? "the repository does not answer", known?.remedy);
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
    // Like Docker, allow a registry on this machine to go without TLS.
    if (isPlainHttp || /^oci:\/\/(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?(?:\/|$)/.test(url))
      yield ["--plain-http", ...reference];
    return;
  }
  yield [`--repo=${url}`, "--", name];
  // Helm uses the password from `helm repo add` only if the repository is given by its name, and not by its URL.
  const { code, stdout } = await runHelm(["repo", "list", "--output=json"], cwd, context);
  const added = code === 0 ? listAt(decode(stdout, "Helm's output").documents[0]?.data) : [];
  const same = added.find((repository) => textAt(repository, "url")?.replace(LAST_SLASHES, "") === url);
  if (same) yield ["--", `${textAt(same, "name")}/${name}`];
}

const CAUSES = [
  {
    pattern: /\b40[13]\b(?!\.)|unauthorized|basic credential|denied/i,
    cause: "the repository wants a login",
    remedy: "Log in with `helm registry login` or `helm repo add`",
  },
  {
    pattern: /not found|could not locate a version|no chart (?:version|name) found|improper constraint|name unknown/i,
    cause: "the repository has no such chart or version",
    remedy: "Correct the name or version",
  },
];
