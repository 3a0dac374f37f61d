/** `portmend check` */
import { InputError } from "../errors.ts";
import type { Finding } from "../findings.ts";
import { build } from "../kustomize/build.ts";
import { readSource, STDIN } from "../manifests/files.ts";
import { fullMessageOf, locate } from "../report/describe.ts";
import { formatGithub } from "../report/github.ts";
import { formatJson } from "../report/json.ts";
import { formatText } from "../report/text.ts";
import { checkAll } from "../rules/check.ts";
import type { Invocation } from "./arguments.ts";
import { readInput, readSettings, resourcesOf } from "./input.ts";
import { isTerminal, type Reply } from "./reply.ts";
import { sortPaths } from "./walk.ts";

export async function checkCommand(invocation: Invocation): Promise<Reply> {
  const { paths, kustomizeFlags, options } = invocation;
  const { kustomizations, files } = sortPaths(paths.filter((path) => path !== STDIN));
  const fromStdin = paths.length === 0 || paths.includes(STDIN);
  if (!fromStdin && kustomizations.length + files.length === 0) {
    throw new InputError("found no manifest and no kustomization to check", { file: paths.join(", ") });
  }
  const { resources, settings } = fromStdin
    ? await readInput({ ...invocation, paths: [STDIN, ...files] }, "kubectl")
    : readFiles(invocation, files);
  const batches = [checkAll(resources, settings)];
  for (const target of kustomizations) {
    const built = await build({ target, flags: kustomizeFlags }, settings);
    if (built.run.code !== 0)
      return { stdout: "", stderr: `${built.run.stderr}portmend: error: kustomize cannot build ${target}\n`, code: 2 };
    batches.push(built.explain(checkAll(resourcesOf(built.sources, built.settings), built.settings, built.restorer)));
  }

  const findings = distinct(batches);
  const fails = ({ severity }: Finding): boolean =>
    severity === "error" || (severity === "warning" && options.strict === true);
  const shown = settings.quiet ? findings.filter(fails) : findings;
  const formats = {
    text: () => formatText(shown, isTerminal(1) && !process.env.NO_COLOR),
    json: () => formatJson(shown),
    github: () => formatGithub(shown),
  };
  return { stdout: formats[options.format ?? "text"](), stderr: "", code: Number(findings.some(fails)) };
}

/** Unlike stdin, files may hold no manifest at all: a hook or a glob passes whatever YAML there is. */
function readFiles(
  invocation: Invocation,
  files: string[],
): Pick<Awaited<ReturnType<typeof readInput>>, "resources" | "settings"> {
  const settings = readSettings(invocation);
  return {
    settings,
    resources: resourcesOf(
      files.map((file) => readSource(file, "kubectl")),
      settings,
    ),
  };
}

/** Every overlay of a base finds that base's faults again. Originals are unmatched only if no input has a use for them. */
function distinct(batches: Finding[][]): Finding[] {
  const identity = (found: Finding): string => JSON.stringify([locate(found), fullMessageOf(found)]);
  if (batches.length === 1) return batches.flat();
  const known = batches.map((batch) => new Set(batch.map(identity)));
  return batches.flatMap((batch, i) =>
    batch.filter((found) => {
      const key = identity(found);
      const isStray = found.rule === "unmatched-originals" && !found.resource;
      return (
        !known.slice(0, i).some((earlier) => earlier.has(key)) && (!isStray || known.every((other) => other.has(key)))
      );
    }),
  );
}
