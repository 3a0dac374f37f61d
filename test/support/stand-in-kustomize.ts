// A small `kustomize build` for the tests that need only Node. It supports resources, components, patches and name
// prefixes, and reproduces the faults of kustomize's merge. test/e2e/kustomize/stand-in.test.ts compares this stand-in
// with the real kustomize.
import { existsSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { dump, load } from "./manifests.ts";

const FIELDS =
  "apiVersion kind resources components patches patchesJson6902 transformers generators namePrefix openapi";
const isMap = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const read = (...path) => load(readFileSync(resolve(...path), "utf8"));
const numberOf = (entry) => entry.port ?? entry.containerPort;
const sameKey = (a, b) => numberOf(a) === numberOf(b) && a.protocol === b.protocol;

/**
 * As in kustomize, an entry with no protocol drops the earlier entries with its number. A patch entry matches only if
 * both entries state a protocol or both omit it.
 */
function mergePorts(list, patch = []) {
  const drops = (later, entry) => sameKey(later, entry) || (!later.protocol && numberOf(later) === numberOf(entry));
  let rest = list.filter((entry, i) => !list.slice(i + 1).some((later) => drops(later, entry)));
  const patched = [];
  for (const { $patch, ...edit } of patch) {
    const target = rest.find((entry) => sameKey(entry, edit));
    if (rest.some((entry) => numberOf(entry) === numberOf(edit) && !entry.protocol !== !edit.protocol)) continue;
    rest = rest.filter((entry) => entry !== target);
    if ($patch !== "delete") patched.push({ ...target, ...edit });
  }
  return [...patched, ...rest];
}

function merge(value, patch, hasSchema, key = "") {
  if (hasSchema && key === "ports") return mergePorts(value ?? [], patch);
  if (hasSchema && key === "containers") {
    const named = (list, name) => list?.find((container) => container.name === name);
    const names = new Set([...(patch ?? []), ...value].map(({ name }) => name));
    return [...names].map((name) => merge(named(value, name), named(patch, name), true));
  }
  if (!isMap(patch ?? value)) return patch ?? value;
  const keys = Object.keys({ ...value, ...patch }).filter((field) => patch?.[field] !== null);
  // Below a field that the schema lacks, nothing is merged by key.
  const isKnown = (field) => hasSchema && (key !== "" || !field.startsWith("portmend"));
  return Object.fromEntries(keys.map((field) => [field, merge(value?.[field], patch?.[field], isKnown(field), field)]));
}

function applyOperation(doc, { op, path, from, value }) {
  const stepsOf = (pointer) =>
    pointer
      .split("/")
      .slice(1)
      .map((step) => step.replaceAll("~1", "/"));
  const at = (steps) => steps.reduce((parent, step) => parent?.[step], doc);
  const [parent, last] = [at(stepsOf(path).slice(0, -1)), stepsOf(path).at(-1)];
  const written = structuredClone(op === "copy" ? at(stepsOf(from)) : value);
  const adds = op === "add" || op === "copy";
  if (!parent || (!adds && !(last in parent)))
    throw new Error(`${op} operation does not apply: doc is missing path: ${path}`);
  if (op === "test") {
    if (JSON.stringify(parent[last]) !== JSON.stringify(value)) throw new Error(`testing value ${path} failed`);
  } else if (Array.isArray(parent)) {
    parent.splice(last === "-" ? parent.length : Number(last), adds ? 0 : 1, ...(op === "remove" ? [] : [written]));
  } else if (op === "remove") delete parent[last];
  else parent[last] = written;
}

function selects({ kind, name, namespace, annotationSelector = "" }, { doc, names }) {
  const fits = (pattern, text) => !pattern || new RegExp(`^(?:${pattern})$`).test(text);
  const hasAnnotation = (term) => {
    const [, key, not, value] = /^(.*?)(!?)=(.*)$/.exec(term);
    return (doc.metadata.annotations[key] === value) === !not;
  };
  const isNamed = names.some((own) => fits(name, own)) && fits(namespace, doc.metadata.namespace ?? "default");
  return fits(kind, doc.kind) && isNamed && annotationSelector.split(",").filter(Boolean).every(hasAnnotation);
}

function applyPatch(resources, folder, { path, patch, target }) {
  for (const content of path ? read(folder, path) : load(patch)) {
    const selected = resources.filter((one) =>
      selects(target ?? { kind: content.kind, name: content.metadata.name }, one),
    );
    if (!target && selected.length === 0)
      throw new Error(`no resource matches strategic merge patch "${content.kind}"`);
    for (const resource of selected) {
      const { apiVersion, kind, metadata } = resource.doc;
      if (Array.isArray(content)) {
        for (const operation of content) applyOperation(resource.doc, operation);
      } else {
        const own = { ...content, apiVersion, kind, metadata: { ...content.metadata, name: metadata.name } };
        resource.doc = merge(resource.doc, own, !apiVersion.includes("."));
      }
    }
  }
}

function build(folder, resources = []) {
  const [kustomization] = read(folder, "kustomization.yaml");
  const listed = (field) => kustomization[field] ?? [];
  const unknown = Object.keys(kustomization).find((field) => !FIELDS.split(" ").includes(field));
  if (unknown) throw new Error(`unknown field "${unknown}"`);
  for (const path of listed("resources").map((name) => resolve(folder, name))) {
    if (existsSync(path) && statSync(path).isDirectory()) resources.push(...build(path));
    else
      resources.push(
        ...read(path).map((doc) => ({
          doc: merge({ metadata: { annotations: {} } }, doc),
          names: [doc.metadata.name],
        })),
      );
  }
  for (const name of listed("components")) build(resolve(folder, name), resources);
  for (const entry of listed("patches")) applyPatch(resources, folder, entry);
  for (const { doc, names } of resources) {
    doc.metadata.name = (kustomization.namePrefix ?? "") + doc.metadata.name;
    names.push(doc.metadata.name);
  }
  const transformers = listed("transformers").flatMap((name) => read(folder, name));
  if (transformers.some(({ kind }) => kind !== "PatchTransformer")) throw new Error("external plugins disabled");
  for (const entry of [...listed("patchesJson6902"), ...transformers]) applyPatch(resources, folder, entry);
  return resources;
}

try {
  const docs = build(process.argv.slice(3).find((word) => !word.startsWith("-"))).map(({ doc }) => doc);
  for (const { metadata } of docs) if (Object.keys(metadata.annotations).length === 0) delete metadata.annotations;
  const withSortedKeys = (_, value) =>
    isMap(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  process.stdout.write(dump(...JSON.parse(JSON.stringify(docs), withSortedKeys)));
} catch (error) {
  console.error(`Error: ${error.message}`);
  process.exitCode = 1;
}
