/** `portmend check` */
import { InputError } from "../base/errors.ts";
import { checkAll } from "../commands/check/check.ts";
import { distinct } from "../commands/check/distinct.ts";
import { foresee } from "../commands/check/foresee.ts";
import { checkTree, placed } from "../commands/check/tree.ts";
import { located } from "../findings/finding.ts";
import { exitCode, fails, grade } from "../findings/severity.ts";
import { takeInventory } from "../inventory/inventory.ts";
import { resourcesOf } from "../inventory/selection.ts";
import { loadTree } from "../kustomize/load.ts";
import { homeOf } from "../kustomize/places.ts";
import { inWorkspace } from "../kustomize/workspace.ts";
import { readSource, STDIN } from "../manifests/files.ts";
import { formatGithub } from "../report/github.ts";
import { formatJson } from "../report/json.ts";
import { formatText } from "../report/text.ts";
import type { Invocation } from "./arguments.ts";
import { type Input, readDeployed, readInput, readSettings } from "./input.ts";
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
    ? await readInput({ ...invocation, paths: [STDIN, ...files] })
    : readFiles(invocation, files);
  const deployed = readDeployed(invocation, settings);
  const loose = takeInventory(resources, settings);
  const batches = [located([...checkAll(loose), ...foresee(loose, deployed)])];
  await inWorkspace(async (workspace) => {
    for (const target of kustomizations) {
      const tree = await loadTree({ target, flags: kustomizeFlags }, workspace);
      const { findings, trace, inventory } = await checkTree(tree, { flags: kustomizeFlags, settings }, workspace);
      batches.push(placed([...findings, ...foresee(inventory, deployed)], trace, homeOf(target), workspace));
    }
  });

  const findings = grade(distinct(batches), "check", settings.rules);
  const shown = settings.quiet ? findings.filter((finding) => fails(finding, options.strict)) : findings;
  const formats = {
    text: () => formatText(shown, isTerminal(1) && !process.env.NO_COLOR),
    json: () => formatJson(shown),
    github: () => formatGithub(shown),
  };
  return { stdout: formats[options.format ?? "text"](), stderr: "", code: exitCode(findings, options.strict) };
}

/** Unlike stdin, files may hold no manifest at all: a hook or a glob passes whatever YAML there is. */
function readFiles(invocation: Invocation, files: string[]): Pick<Input, "resources" | "settings"> {
  const settings = readSettings(invocation);
  const sources = files.map((file) => readSource(file));
  return { settings, resources: resourcesOf(sources, settings) };
}
