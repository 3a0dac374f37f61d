/** `portmend check` */
import { realpathSync, statSync } from "node:fs";
import { isAbsolute, relative } from "node:path";
import { InputError } from "../base/errors.ts";
import { isInside } from "../base/paths.ts";
import { checkPaths, type Request } from "../commands/check/paths.ts";
import { attempt } from "../commands/check/targets/failure.ts";
import type { Report } from "../commands/check/targets/summary.ts";
import type { Context } from "../commands/check/targets/target.ts";
import type { Finding } from "../findings/finding.ts";
import { exitCode, fails, grade } from "../findings/severity.ts";
import { inWorkspace } from "../kustomize/workspace.ts";
import { STDIN } from "../manifests/files.ts";
import { formatCoverage } from "../report/coverage.ts";
import { formatGithub } from "../report/github.ts";
import { formatJson } from "../report/json.ts";
import { formatLog } from "../report/log.ts";
import { formatSarif } from "../report/sarif.ts";
import { formatCount, formatText } from "../report/text.ts";
import { openRepository } from "../repository/repository.ts";
import type { Invocation } from "./arguments.ts";
import { readAgainst, readInput, readSettings } from "./input.ts";
import { withProgress } from "./progress.ts";
import { isTerminal, type Reply } from "./reply.ts";

export function checkCommand(invocation: Invocation): Promise<Reply> {
  return inRepository(invocation, async (request, context) => {
    const report = await withProgress((onProgress) => checkPaths({ ...request, onProgress }, context));
    return replyWith(report, invocation, context);
  });
}

/** Pipes are read before there is a workspace, whose handlers would keep an interrupt from ending the wait. */
export async function inRepository(
  invocation: Invocation,
  work: (request: Request, context: Context) => Promise<Reply>,
): Promise<Reply> {
  const { options, kustomizeFlags: flags } = invocation;
  const named = invocation.paths.length > 0 ? invocation.paths : [STDIN];
  const pipes = named.filter((path) => !isOnDisk(path));
  const paths = named.filter(isOnDisk).map((path) => realpathSync(path));
  const input = pipes.length > 0 ? await readInput({ ...invocation, paths: pipes }) : undefined;
  if (input && options.since !== undefined)
    throw new InputError("--since compares files and folders; for a pipe, use --against");
  const settings = input?.settings ?? readSettings(invocation);
  const request = { paths, against: readAgainst(invocation), since: options.since };
  return inWorkspace(async (workspace) => {
    const repository = await openRepository(paths, settings.exclude, workspace);
    return work(request, { repository, workspace, settings, flags, piped: input?.resources });
  });
}

export function isOnDisk(path: string): boolean {
  const stats = path === STDIN ? undefined : attempt(() => statSync(realpathSync(path)));
  return stats !== undefined && (stats.isFile() || stats.isDirectory());
}

/** The report in the format that was asked for, with the exit code. */
export function replyWith(
  { findings: found, coverage }: Report,
  { paths, options }: Invocation,
  context: Context,
): Reply {
  const { settings, repository } = context;
  const named = withUsersPaths(found, paths);
  if (Object.keys(coverage.checked).length === 0) {
    if (found.length > 0) return { stdout: "", stderr: formatLog(grade(named, "check"), false), code: 2 };
    const problem = ["found no manifest and no kustomization to check", formatCoverage(coverage)];
    throw new InputError(problem.filter(Boolean).join(". "), { file: paths.join(", ") });
  }
  const findings = grade(named, "check", settings.rules);
  const listed = settings.quiet ? findings.filter((finding) => fails(finding, options.strict)) : findings;
  const forPeople = listed.filter(({ severity }) => options.verbose || severity !== "info");
  const ending = `${formatCount(listed)}. ${formatCoverage(coverage)}`;
  const formats = {
    text: () => formatText(forPeople, ending, isTerminal(1) && !process.env.NO_COLOR),
    github: () => formatGithub(forPeople, ending),
    sarif: () => formatSarif(forPeople, repository.root),
    json: () => formatJson(listed),
  };
  return { stdout: formats[options.format ?? "text"](), stderr: "", code: exitCode(findings, options.strict) };
}

/** From the working directory, unless the user named absolute paths outside it. */
function withUsersPaths(findings: Finding[], paths: string[]): Finding[] {
  const cwd = realpathSync(".");
  const isRelative = !paths.some((path) => isAbsolute(path));
  const shown = (file: string): string =>
    isAbsolute(file) && (isRelative || isInside(cwd, file)) ? relative(cwd, file) || "." : file;
  return findings.map((finding) => {
    const { place } = finding;
    return place ? { ...finding, place: { ...place, file: shown(place.file) } } : finding;
  });
}
