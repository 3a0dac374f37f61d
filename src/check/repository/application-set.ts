/** Generates the Applications of an Argo CD ApplicationSet, as far as that is possible without a cluster. */

import { basename, dirname, posix } from "node:path";
import { Allowance, MIB } from "../../base/allowance.ts";
import { get, hasValue, isMap, type Json, type JsonMap, listAt, mapAt, textAt, withValue } from "../../base/data.ts";
import { attempt } from "../../base/errors.ts";
import { globMatcher } from "../../base/match.ts";
import { slashed } from "../../base/paths.ts";
import { isPlaceholder, resourceName } from "../../kubernetes/resource.ts";
import { BYTES_PER_VALUE } from "../../yaml/read/limits.ts";
import { argoDeclarations, sourcePaths } from "./argo.ts";
import { pathsMatching } from "./contents.ts";
import { type Declaration, type GitOpsObject, mayAddSteps, placeIn } from "./objects.ts";
import { mayBeAt, type RepositoryContext } from "./repository.ts";

/**
 * The parameters that a generator gives for one Application, by their names in the template, such as `path.basename`.
 */
interface Parameters {
  values: Map<string, string>;
  /** False if the generator takes more parameters from a cluster or a git host, which portmend does not ask. */
  isComplete: boolean;
}

const UNKNOWN: Parameters[] = [{ values: new Map(), isComplete: false }];
/** The limit for one matrix generator, which multiplies its lists and so can give any number of Applications. */
const MOST_APPLICATIONS = 5000;
/** The limit on the size of all the parameters and Applications of one ApplicationSet. */
const MOST_BYTES = 48 * MIB;
/** Roughly the memory that reading one source of an Application takes, however short its text is. */
const BYTES_PER_SOURCE = 2048;
const ACTION = /\{\{-?([^{}]*?)-?\}\}/g;

/** If any Application cannot be worked out from the repository, the result also has the ApplicationSet as skipped. */
export function applicationSetDeclarations(object: GitOpsObject, context: RepositoryContext): Declaration[] {
  const { data, origin } = object;
  const spec = mapAt(data, "spec");
  const room = new Allowance(MOST_BYTES, "this ApplicationSet generates more text than portmend can check");
  const generated = listAt(spec, "generators").map((generator) =>
    // A `templatePatch` or a generator's own `template` may override any field, and portmend evaluates neither.
    spec.templatePatch || hasOwnTemplate(generator) ? undefined : parametersOf(generator, context, room),
  );
  const allParameters = generated.flatMap((parameterSets) => parameterSets ?? []);
  room.spend(
    allParameters.length *
      (JSON.stringify(spec.template ?? null).length + sourcesIn(spec.template).length * BYTES_PER_SOURCE),
  );
  const applications = allParameters.map((parameters) => applicationOf(spec, parameters, room));
  const namespace = textAt(spec, "template", "spec", "destination", "namespace") ?? "";
  const followed = applications.flatMap((application, i) => {
    if (!application) return [];
    const template = { ...object, data: application, origin: origin.at("spec", "template") };
    // If the namespace depends on an unknown parameter, `applicationOf` made a name up, which must not count as real.
    const isKnown = !isPlaceholder(filledIn(namespace, allParameters[i]?.values ?? new Map(), room));
    return argoDeclarations(template, context).map((declaration) =>
      isKnown ? declaration : { ...declaration, namespace: undefined },
    );
  });
  if (applications.every(Boolean) && generated.every(Boolean)) return followed;
  const skipped = {
    reason: "whose Applications cannot be worked out from this repository",
    mayPatch: patchedFolders(spec, context),
  };
  return [
    ...followed,
    { noun: "ApplicationSet", controller: "Argo CD", name: resourceName(data), place: placeIn(object), skipped },
  ];
}

function hasOwnTemplate(generator: Json): boolean {
  return Object.values(mapAt(generator)).some((settings) => hasValue(get(settings, "template") ?? null, Boolean));
}

/** Fills in the template. Undefined if the Application's sources or sync policy depend on an unknown parameter. */
function applicationOf(
  { template = null, goTemplate }: JsonMap,
  { values, isComplete }: Parameters,
  room: Allowance,
): JsonMap | undefined {
  // Without `goTemplate`, Argo CD leaves a `{{name}}` that no generator sets as it is, since it may be meant for Helm.
  const isKnown = (value: Json | undefined): boolean =>
    (isComplete && !goTemplate) ||
    !hasValue(value ?? null, (text) => actionsIn(text).some((action) => evaluate(action, values) === undefined));
  const sources = sourcesIn(template);
  const identity = [
    get(template, "metadata", "name") ?? null,
    get(template, "spec", "destination", "namespace") ?? null,
  ];
  if (!isKnown([...sources, get(template, "spec", "syncPolicy") ?? null])) return undefined;
  if (!isKnown(identity) && JSON.stringify(sources).includes("ARGOCD_APP_")) return undefined;
  // The Application's name and namespace only end up in the names of resources, so an unknown part can be made up.
  let application = filledIn(template, values, room);
  for (const path of [
    ["metadata", "name"],
    ["spec", "destination", "namespace"],
  ])
    application = withValue(application, path, textAt(application, ...path)?.replace(ACTION, "any")) ?? null;
  return mapAt(application);
}

/** The text inside each `{{ }}`. */
function actionsIn(text: Json): string[] {
  return typeof text === "string" ? Array.from(text.matchAll(ACTION), ([, action = ""]) => action) : [];
}

function filledIn(value: Json, values: Parameters["values"], room: Allowance): Json {
  room.spend(BYTES_PER_VALUE);
  function inText(text: string): string {
    return text.replace(ACTION, (mention, action: string) => {
      const filled = evaluate(action, values) ?? mention;
      room.spend(filled.length);
      return filled;
    });
  }
  if (Array.isArray(value)) return value.map((item) => filledIn(item, values, room));
  if (isMap(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, inner]) => [inText(key), filledIn(inner, values, room)]),
    );
  return typeof value === "string" ? inText(value) : value;
}

const FUNCTIONS = new Map<string, (text: string) => string>([
  ["normalize", sanitized],
  ["lower", (text) => text.toLowerCase()],
  ["upper", (text) => text.toUpperCase()],
  ["base", (text) => posix.basename(text)],
]);

/**
 * Evaluates the inside of a `{{ }}`: a parameter, given by name or through `index`, and piped through any of
 * `FUNCTIONS`. Undefined for anything else.
 */
function evaluate(action: string, values: Parameters["values"]): string | undefined {
  const [first = "", ...pipes] = action.split("|").map((part) => part.trim());
  const [word = "", ...operands] = first.split(/\s+/);
  const name = word === "index" ? operands.join(".").replaceAll('"', "") : (operands[0] ?? word);
  const functions = word !== "index" && operands.length > 0 ? [word, ...pipes] : pipes;
  const value = word === "index" || operands.length < 2 ? values.get(name.replace(/^\.+/, "")) : undefined;
  return functions.reduce(
    (text, functionName) => (text === undefined ? text : FUNCTIONS.get(functionName)?.(text)),
    value,
  );
}

/** Makes a valid resource name, as Argo CD's `normalize` function does. */
function sanitized(name: string): string {
  return name
    .toLowerCase()
    .replace(/[^-a-z\d.]/g, "-")
    .slice(0, 253)
    .replace(/^[-.]+|[-.]+$/g, "");
}

function sourcesIn(application: Json | undefined): JsonMap[] {
  return sourcePaths(application).map((path) => mapAt(application, ...path));
}

/** A glob for the folders to which the ApplicationSet's Applications may add patches or components. */
function patchedFolders({ template, ...rest }: JsonMap, context: RepositoryContext): string | undefined {
  const { repository, root, graph } = context;
  const mayBeHere = (url = ""): boolean => url.includes("{{") || mayBeAt(repository, url);
  if (mayAddSteps(rest)) return "**";
  const globOf = (source: JsonMap): string =>
    posix
      .join(textAt(source, "path") ?? "")
      .replace(/\{\{.*/s, "*")
      .replace(/\/$/, "");
  const sources = sourcesIn(template).filter((source) => mayBeHere(textAt(source, "repoURL")) && !source.chart);
  // An `.argocd-source.yaml` can add patches to its folder, whichever Application deploys that folder.
  const overridden = (sources.length > 0 ? pathsMatching(root, "**/.argocd-source*.yaml", "files", context) : [])
    .filter((file) => mayAddSteps(attempt(() => graph.files.read(file).text)))
    .map((file) => slashed(root, dirname(file)) || ".");
  const globs = [...sources.filter((source) => mayAddSteps(source) || source.plugin).map(globOf), ...overridden];
  return globs.length > 0 ? `{${globs.join()}}` : undefined;
}

/** The parameters of each Application that a generator gives. Undefined if portmend cannot evaluate the generator. */
function parametersOf(generator: Json, context: RepositoryContext, room: Allowance): Parameters[] | undefined {
  const { list, git, matrix, merge, selector } = mapAt(generator);
  if (merge || selector || get(list, "elementsYaml")) return undefined;
  if (list)
    return listAt(list, "elements").map((element) => ({ values: new Map(flattened(element, room)), isComplete: true }));
  if (git) return gitParameters(mapAt(git), context, room);
  if (!matrix) return UNKNOWN;
  // The second generator may use the parameters of the first.
  const [first = null, second = null] = listAt(matrix, "generators");
  const pairs: Parameters[] = [];
  const rows = parametersOf(first, context, room);
  for (const row of rows ?? []) {
    const columns = parametersOf(filledIn(second, row.values, room), context, room);
    if (!columns || pairs.length + columns.length > MOST_APPLICATIONS) return undefined;
    for (const { values, isComplete } of columns) {
      room.spend((1 + values.size + row.values.size) * 2 * BYTES_PER_VALUE);
      pairs.push({ values: new Map([...values, ...row.values]), isComplete: isComplete && row.isComplete });
    }
  }
  return rows && pairs;
}

function flattened(value: Json, room: Allowance, name = ""): [string, string][] {
  room.spend(name.length + 2 * BYTES_PER_VALUE);
  if (typeof value !== "object" || value === null) return [[name, String(value ?? "")]];
  return Object.entries(value).flatMap(([key, inner]) => flattened(inner, room, name ? `${name}.${key}` : key));
}

function gitParameters(git: JsonMap, context: RepositoryContext, room: Allowance): Parameters[] | undefined {
  const { root, graph, repository } = context;
  const type = git.directories ? "folders" : "files";
  const entries = listAt(git.directories ?? git.files);
  if (!mayBeAt(repository, textAt(git, "repoURL") ?? "") || JSON.stringify(entries).includes("{{")) return undefined;
  // Argo CD lets git match the paths of files, so a `*` matches slashes too. In the path of a folder it does not.
  const pathsOf = (entry: Json): string[] => {
    const glob = textAt(entry, "path") ?? "";
    if (type === "folders") return pathsMatching(root, glob.replace(/\*+/g, "*"), type, context);
    const matches = globMatcher(glob, true);
    const below = pathsMatching(root, glob.replace(/(?<![^/])[^/]*[*?[].*/s, "**"), type, context);
    return below.filter((file) => matches(slashed(root, file)));
  };
  const excluded = new Set(entries.filter((entry) => get(entry, "exclude")).flatMap(pathsOf));
  // Argo CD ignores hidden folders.
  const isHidden = (path: string): boolean => type === "folders" && /(?:^|\/)\./.test(slashed(root, path));
  const paths = [...new Set(entries.flatMap(pathsOf))].filter((path) => !excluded.has(path) && !isHidden(path));
  const prefix = [textAt(git, "pathParamPrefix"), "path"].filter(Boolean).join(".");
  return paths.flatMap((path) => {
    const folder = slashed(root, type === "files" ? dirname(path) : path) || ".";
    const named = (name: string, text: string): [string, string][] => [
      [`${prefix}.${name}`, text],
      [`${prefix}.${name}Normalized`, sanitized(text)],
    ];
    const ofPath: [string, string][] = [
      [prefix, folder],
      [`${prefix}.path`, folder],
      ...named("basename", posix.basename(folder)),
      ...(type === "files" ? named("filename", basename(path)) : []),
      ...folder.split("/").flatMap((part, i): [string, string][] => [
        [`${prefix}[${i}]`, part],
        [`${prefix}.segments.${i}`, part],
      ]),
    ];
    const contents = type === "files" ? [graph.files.read(path, "kubectl").documents[0]?.data ?? {}].flat() : [{}];
    return contents.map((content) => {
      room.spend(ofPath.length * 2 * BYTES_PER_VALUE);
      const values = new Map([...flattened(content, room), ...ofPath]);
      return {
        values: new Map([...values, ...flattened(filledIn(git.values ?? {}, values, room), room, "values")]),
        isComplete: true,
      };
    });
  });
}
