// A pipe around the real `kubectl patch --local`, and configs that name another kustomization.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { config, dump, holderOf, load, notation, resource, unordered } from "../../support/manifests.ts";
import { BIN, count, exec, file, SEED, succeeded, tree } from "../../support/run.ts";

test("with --patch, random patches of twins give the intended lists", () => {
  const KEYS = [53, 443].flatMap((number) => ["TCP", "UDP"].map((protocol) => ({ number, protocol })));
  const nameOf = ({ number, protocol }) => `${protocol.toLowerCase()}-${number}`;
  const patch = fc.array(fc.constantFrom("none", "none", "write", "delete"), { minLength: 4, maxLength: 4 });
  const samples = fc.sample(fc.tuple(patch, patch), { seed: SEED, numRuns: count(6) });
  // Every order of every choice of keys, as the lists of one input.
  const bases = fc.sample(fc.shuffledSubarray(KEYS, { minLength: 1 }), { seed: SEED, numRuns: 20 });
  let wrongWithout = 0;

  for (const [i, actions] of samples.entries()) {
    const [kind, number, field] =
      i % 2 ? ["Service", "port", "targetPort"] : ["Deployment", "containerPort", "hostPort"];
    const entryOf = (key, rest) => ({ name: nameOf(key), [number]: key.number, protocol: key.protocol, ...rest });
    const lists = bases.map((keys) => new Map(keys.map((key) => [key, entryOf(key)])));
    const input = dump(...lists.map((list, n) => resource(kind, [...list.values()], { name: `r${n}` })));
    let text = succeeded(exec(BIN, ["record"], { input }));
    const flags = [];
    for (const [step, own] of actions.entries()) {
      const entries = KEYS.flatMap((key, k) => {
        if (own[k] === "none") return [];
        const written = entryOf(key, { [field]: 1000 * (step + 1) + k });
        for (const list of lists) own[k] === "write" ? list.set(key, written) : list.delete(key);
        return own[k] === "write" ? written : { [number]: key.number, protocol: key.protocol, $patch: "delete" };
      });
      if (entries.length === 0) continue;
      const path = file({ spec: resource(kind, entries).spec });
      const args = ["patch", "--local", "-f", "-", "--patch-file", path, "-o", "json"];
      text = succeeded(exec("kubectl", args, { input: text }));
      flags.push("--patch", path);
    }
    const listsIn = (output) =>
      load(output.replace(/^}\n(?={)/gm, "}\n---\n")).map((doc) => unordered(notation(holderOf(doc).ports ?? [])));
    const intended = lists.map((list) => unordered(notation([...list.values()])));
    expect(listsIn(succeeded(exec(BIN, ["--strict", ...flags], { input: text }))), JSON.stringify(actions)).toEqual(
      intended,
    );
    wrongWithout += listsIn(text).filter((list, n) => list !== intended[n]).length;
  }
  expect(wrongWithout).toBeGreaterThan(0);
});

test.each(["t=53/TCP u=53/UDP", "u=53/UDP t=53 web=80"])(
  "a twin that --type merge took out of %s stays out",
  (list) => {
    const patch = file({ spec: resource("Service", "t=53/TCP").spec });
    const base = file(resource("Service", list));
    const args = ["patch", "--local", "-f", base, "--type", "merge", "--patch-file", patch, "-o", "yaml"];
    const reply = exec(BIN, ["--originals", base, "--patch", patch], { input: succeeded(exec("kubectl", args)) });
    expect(notation(load(succeeded(reply))[0].spec.ports)).toBe("t=53/TCP");
  },
);

test("build --strict fails where portmend is unsure and keeps kustomize's list", () => {
  const root = tree({
    "a.yaml": resource("Service", "u=53/UDP t=53 web=80"),
    "kustomization.yaml": {
      resources: ["a.yaml"],
      patches: [
        { patch: dump(resource("Service", undefined, { labels: { env: "prod" } })) },
        { target: { kind: "Service" }, patch: '[{"op": "remove", "path": "/spec/ports/1"}]' },
      ],
    },
  });
  expect(exec(BIN, ["build", root])).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/warning: .*unsure-list/),
  });
  expect(exec(BIN, ["build", "--strict", root])).toMatchObject({ code: 1, stdout: "" });
});

describe("wrong-kustomization", () => {
  const annotations = { "config.kubernetes.io/function": "container: {image: portmend:latest}" };
  const overlay = (folder, kustomization) => ({
    [`${folder}/a.yaml`]: resource("Service", "80/TCP"),
    [`${folder}/ports.yaml`]: { ...config({ kustomization }), metadata: { name: "ports", annotations } },
    [`${folder}/kustomization.yaml`]: { resources: ["a.yaml"], transformers: ["ports.yaml"] },
  });

  test("is for a path that fits another kustomization better, and names the path that fits", () => {
    const cwd = tree({
      ...overlay("eu/prod", "/repo/eu/prod"),
      ...overlay("us/prod", "/repo/eu/prod/"),
      ...overlay("eu/stage", "/src/prod/kustomization.yaml"),
      ...overlay("asia/prod", "/repo/prod"),
      ...overlay("alone", "/prod"),
      ...overlay("renamed", "/mnt/overlay"),
    });
    const results = JSON.parse(exec(BIN, ["check", "--format", "json", "."], { cwd }).stdout);
    const found = results.filter(({ tags }) => tags.rule === "wrong-kustomization");
    expect(
      found.map(({ file, message }) => `${file.path} ${/Set spec\.kustomization to (\S+)\./.exec(message)[1]}`).sort(),
    ).toEqual(["eu/stage/ports.yaml /src/stage", "us/prod/ports.yaml /repo/us/prod"]);
  });
});
