/** Says in a line why a file or tree was not checked. */
import { InputError, messageOf, type Place } from "../../../base/errors.ts";
import type { Finding } from "../../../findings/finding.ts";
import { CopyFailure } from "../../../kustomize/output.ts";
import { Unreachable } from "../../../kustomize/remote.ts";
import { MissingProgram } from "../../../kustomize/workspace.ts";

const OR_EXCLUDE = "or leave it out with `exclude`";

/** kustomize's message can quote a patch or a Secret, so only these parts of it are passed on. The first match serves. */
const CAUSES: { pattern: RegExp; cause: string; flags?: string }[] = [
  { pattern: /must specify --enable-helm/, cause: "it has a Helm chart", flags: "--enable-helm" },
  {
    pattern: /external plugins disabled/,
    cause: "it has a plugin, which may run any program",
    flags: "--enable-alpha-plugins --enable-exec",
  },
  {
    pattern: /unable to find plugin root|unable to load external plugin/,
    cause: "one of its plugins is not installed",
  },
  { pattern: /couldn't execute function|failure in plugin/, cause: "one of its plugins failed" },
  { pattern: /unable to run: '[^'\n]* pull /, cause: "Helm cannot fetch one of its charts" },
  { pattern: /unable to run: '[^'\n]* template /, cause: "Helm cannot render one of its charts" },
  { pattern: /unable to run: '[^'\n]* version|requires helm V3/, cause: "it needs a Helm that kustomize can run" },
  { pattern: /may not add resource with an already registered id: ([^\s']+)/, cause: "it lists $1 twice" },
  {
    pattern: /no (?:matches for Id|resource matches strategic merge patch) "?([^\s;"]+)/,
    cause: "a patch is for $1, which it lacks",
  },
  { pattern: /multiple matches for Id ([^\s;]+)/, cause: "a patch for $1 fits several resources" },
  {
    pattern: /Name:"([\w.-]+)".* does not exist; cannot merge or replace/,
    cause: "a generator merges into $1, which it lacks",
  },
  {
    pattern: /Name:"([\w.-]+)".* exists; (?:behavior must be|can not use behavior)/,
    cause: "a generator makes $1 again",
  },
  {
    pattern: /(\w+) operation does not apply: doc is missing (?:path|key): "?([\w/~.-]+)/,
    cause: "a JSON patch cannot $1 $2",
  },
  {
    pattern: /operation does not apply|testing value \S+ failed|Unable to (?:remove|access)/,
    cause: "a JSON patch does not apply",
  },
  { pattern: /Get "https?:/, cause: "a file that it names by URL cannot be fetched" },
  { pattern: /unknown field "([\w-]+)"/, cause: "the field $1 is unknown to kustomize" },
  {
    pattern: /(?:lstat|open) \S*?([^\s/\\]+): no such file or directory(?![\s\S]*no such file)/,
    cause: "there is no file $1",
  },
  { pattern: /missing (kind|metadata\.name|Resource metadata)/, cause: "one of its documents has no $1" },
  {
    pattern: /expected kind (!?=) 'Component'|expected kind 'Component'/,
    cause: "it mistakes a Component for a resource, or the reverse",
  },
  { pattern: /nothing selected by ([^\s:]+)/, cause: "a replacement reads $1, which it lacks" },
  {
    pattern: /(?:unable to find (?:or create )?field|fieldPath) [`"]?([^\s`"]+)/,
    cause: "a replacement does not find $1",
  },
  {
    pattern: /unable to parse SM or JSON patch/,
    cause: "one of its patches is neither a merge patch nor a JSON patch",
  },
  { pattern: /MalformedYAMLError|yaml: (?:line \d+|unmarshal errors)/, cause: "one of its files is not valid YAML" },
];

/** `home` stands for the whole, where the error has no place. */
export function notChecked(error: unknown, home: Place): Finding {
  const rule = "not-checked";
  if (error instanceof CopyFailure) return { rule, place: home, ...refusal(error.stderr) };
  if (error instanceof MissingProgram) return { rule, message: error.problem, remedy: "Install it" };
  if (!(error instanceof InputError)) return { rule, place: home, message: messageOf(error) };
  const remedy = error instanceof Unreachable ? `Give git or the network access to it, ${OR_EXCLUDE}` : undefined;
  return { rule, place: error.place ?? home, message: error.problem, remedy };
}

function refusal(stderr: string): Pick<Finding, "message" | "remedy"> {
  const known = CAUSES.find(({ pattern }) => pattern.test(stderr));
  const cause = known?.pattern.exec(stderr)?.[0].replace(known.pattern, known.cause);
  return {
    message: cause ? `kustomize cannot build this: ${cause}` : "kustomize cannot build this",
    remedy: `${known?.flags ? `Pass ${known.flags}` : "Mend what `kustomize build` says of it"}, ${OR_EXCLUDE}`,
  };
}

/** For work that prepares a check. What goes wrong in it shows again in the check, and is told there. */
export function attempt<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
