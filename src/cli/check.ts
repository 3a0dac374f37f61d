/** `portmend check` */

import { realpathSync, statSync } from "node:fs";
import { isAbsolute, relative, resolve } from "node:path";
import { attempt, InputError, type Place } from "../base/errors.ts";
import { isInside } from "../base/paths.ts";
import { oneLine } from "../base/text.ts";
import { inWorkspace } from "../base/workspace.ts";
import { changeSince } from "../check/repository/change.ts";
import { openRepository, type RepositoryContext } from "../check/repository/repository.ts";
import { NOT_CHECKED } from "../check/rules/unchecked.ts";
import type { CheckRequest } from "../check/since/since.ts";
import { checkRepository, type Report, withSkipped } from "../check/summary.ts";
import { SECRET_FLAGS, withoutFlags } from "../cluster/flags.ts";
import { liveReader } from "../cluster/live/live.ts";
import { formatSearch, type LiveLookup, nothingLive } from "../cluster/live/search.ts";
import { exitCode, fails, type Graded, grade, withPlaces } from "../kubernetes/findings/finding.ts";
import { STDIN, writeAll } from "../yaml/read/bytes.ts";
import type { Invocation } from "./arguments.ts";
import { DEFAULT_CONFIG, readAgainst, readInput, readSettings, skipInlining } from "./input.ts";
import { isTerminal, type Reply, terminal } from "./reply.ts";
import { byCause, inOneLine } from "./report/causes.ts";
import { formatCoverage, formatEnding, formatSkipped } from "./report/coverage.ts";
import { formatGithub } from "./report/github.ts";
import { formatLog } from "./report/log.ts";
import { formatJson } from "./report/results.ts";
import { formatSarif } from "./report/sarif.ts";
import { formatCount, formatText } from "./report/text.ts";

interface CheckContext extends RepositoryContext {
  /** The objects that `--live` has looked for. The array grows as the check runs. */
  lookups?: LiveLookup[] | undefined;
}

export function checkCommand(invocation: Invocation): Promise<Reply> {
  return withRepository(invocation, async (request, context) =>
    replyWith(await checkRepository(request, context), invocation, context),
  );
}

/**
 * Opens the repository and runs `work` on it. Pipes are read before the workspace exists, since its signal handlers
 * would keep Ctrl-C from ending a blocked read.
 */
export async function withRepository(
  invocation: Invocation,
  work: (request: CheckRequest, context: CheckContext) => Promise<Reply>,
): Promise<Reply> {
  const { options, kustomizeFlags: flags } = invocation;
  const named = invocation.paths.length > 0 ? invocation.paths : [STDIN];
  const pipes = named.filter((path) => !isOnDisk(path));
  const paths = named.filter(isOnDisk).map((path) => realpathSync(path));
  const input = pipes.length > 0 ? await readInput({ ...invocation, paths: pipes }) : undefined;
  if (input && options.since !== undefined)
    throw new InputError("--since compares files and folders; for a pipe, use --against");
  const settings = input?.settings ?? (await readSettings(invocation));
  const configFiles = [options.config ?? DEFAULT_CONFIG, ...(options.originals ?? [])].map(
    (file) => attempt(() => realpathSync(file)) ?? resolve(file),
  );
  const request = { paths, piped: input?.resources, against: readAgainst(invocation) };
  return inWorkspace(async (workspace) => {
    const [context] = await Promise.all([
      openRepository(paths, { workspace, settings, flags }),
      paths.length > 0 && skipInlining(),
    ]);
    const change = options.since === undefined ? undefined : await changeSince(options.since, configFiles, context);
    const live = options.live ? liveReader(invocation.kubectlFlags, workspace) : undefined;
    return withProgress((onProgress) =>
      work({ ...request, live: live?.read, onProgress }, { ...context, change, lookups: live?.lookups }),
    );
  });
}

export function isOnDisk(path: string): boolean {
  const stats = path === STDIN ? undefined : attempt(() => statSync(realpathSync(path)));
  return stats !== undefined && (stats.isFile() || stats.isDirectory());
}

/** The report in the format that was asked for, with the exit code. */
export function replyWith(
  report: Report,
  invocation: Invocation,
  { settings, root, lookups, change }: CheckContext,
): Reply {
  const { paths, options } = invocation;
  const { findings: found, coverage } = withUsersPaths(options.strict ? withSkipped(report) : report, paths);
  if (!coverage.some(({ status }) => status === "checked" || status === "unaffected")) {
    const errors = byCause(grade(found, "check", { [NOT_CHECKED.id]: "error" }), options.verbose);
    const lines = errors.map((error) => inOneLine(error));
    if (lines.length > 0) return { stdout: "", stderr: formatLog(lines, false), code: 2 };
    const problem = ["found no manifest and no kustomization to check", formatCoverage(coverage).join(" ")];
    throw new InputError(problem.filter(Boolean).join(". "), { file: paths.join(", ") });
  }
  const findings = grade([...found, ...nothingLive(lookups ?? [])], "check", settings.rules);
  const listed = settings.quiet ? findings.filter((finding) => fails(finding, options.strict)) : findings;
  const isShown = ({ severity }: Graded): boolean => options.verbose || severity !== "info";
  const grouped = byCause(listed, options.verbose);
  const forPeople = grouped.filter(isShown);
  const behind = forPeople.length > 0 ? change?.behind : undefined;
  const ending = [
    ...(behind ? [behind] : []),
    ...(options.verbose ? formatSkipped(coverage) : []),
    ...(lookups ? [formatSearch(lookups)] : []),
    ...formatEnding(formatCount(grouped), findings, coverage, settings.exclude),
  ];
  const wording = { fixCommand: options.fix ? undefined : fixCommandFor(invocation) };
  const formats = {
    text: () => formatText(forPeople, ending, wording, terminal()),
    github: () => formatGithub(forPeople, ending, wording, root),
    sarif: () => formatSarif(listed.filter(isShown), wording, root),
    json: () => formatJson(listed, wording),
  };
  const hasEnding = options.format !== "json" && options.format !== "sarif";
  const stderr = behind && !hasEnding ? `portmend: note: ${oneLine(behind)}\n` : "";
  return { stdout: formats[options.format ?? "text"](), stderr, code: exitCode(findings, options.strict) };
}

/** The `--fix` command to suggest. It repeats this run's paths and flags if they are few and need no shell quoting. */
function fixCommandFor({ paths, kustomizeFlags, kubectlFlags, options }: Invocation): string {
  const flags = (["config", "since", "apply-with", "against"] as const).flatMap((name) =>
    [options[name] ?? []].flat().flatMap((value) => [`--${name}`, value]),
  );
  const live = options.live ? ["--live", ...withoutFlags(kubectlFlags, SECRET_FLAGS)] : [];
  const words = [...flags, ...live, ...kustomizeFlags, ...paths].join(" ");
  const isPlain =
    /^[\w./=@+~ -]{1,200}$/.test(words) && paths.length <= 3 && !paths.some((path) => /^[-~]| /.test(path));
  return `portmend check --fix ${isPlain ? words : "."}`;
}

/**
 * Makes the report's paths relative to the working directory. If the user named an absolute path, files outside the
 * working directory keep their absolute paths.
 */
function withUsersPaths({ findings, coverage }: Report, paths: string[]): Report {
  const cwd = realpathSync(".");
  const isRelative = !paths.some((path) => isAbsolute(path));
  function shown(place: Place): Place {
    const { file } = place;
    const path = isAbsolute(file) && (isRelative || isInside(cwd, file)) ? relative(cwd, file) || "." : file;
    // JSON and SARIF cannot hold the bytes of a name that is not UTF-8.
    return { ...place, file: Buffer.from(path).toString() };
  }
  return {
    findings: findings.map((finding) => withPlaces(finding, shown)),
    coverage: coverage.map((covered) => ({ ...covered, place: shown(covered.place) })),
  };
}

/** No progress is shown during this first part of a run. */
const QUIET_MS = 1000;
const CLEAR_LINE = "\r\x1b[K";

/** If stderr is a terminal, shows a running count on one line while `work` runs. */
async function withProgress<Result>(
  work: (onProgress: (done: number, total: number) => void) => Promise<Result>,
): Promise<Result> {
  const showsFrom = isTerminal(2) ? Date.now() + QUIET_MS : Number.POSITIVE_INFINITY;
  const show = (text: string): void => {
    if (Date.now() >= showsFrom) writeAll(2, CLEAR_LINE + text);
  };
  try {
    return await work((done, total) => show(`Checked ${done} of ${total}`));
  } finally {
    show("");
  }
}
