// The manual's own examples.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { load, portsOf, resource } from "./support/manifests.ts";
import { BIN, docsAfter, exec, file, portmend, ROOT, succeeded } from "./support/run.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const PAGES = ["README.md", "examples/README.md", ...readdirSync(`${ROOT}/docs`).map((name) => `docs/${name}`)];

/** The example lists in each row of the table under a heading of rules.md. */
function examplesUnder(heading) {
  const section = read("docs/rules.md").split(`\n## ${heading}\n`)[1].split("\n#")[0];
  return [...section.matchAll(/^\|[^|]*\| `(.*)` \|$/gm)].map(([, cells]) => cells.split("` | `"));
}

const service = (list) => resource("Service", list.replace("TCP,UDP", "TCP/UDP"));

test.each(examplesUnder("Restore"))("with the originals %s, %s becomes %s", async (original, given, wanted) => {
  expect(portsOf((await docsAfter(service(given), "--originals", file(service(original))))[0])).toBe(wanted);
});

test.each(examplesUnder("Normalize"))("%s becomes %s, with a line that says so", async (given, wanted) => {
  const reply = await portmend(service(given));
  expect(portsOf(load(succeeded(reply))[0])).toBe(wanted);
  expect(reply.stderr).toContain("[normalized-port]");
});

test("the config and the record in config.md are accepted", async () => {
  const blocks = read("docs/config.md").matchAll(/```(?:yaml|json)\n(.*?)```/gs);
  const [config, , record] = Array.from(blocks, ([, text]) => text);
  const pod = resource("Pod", "53", { annotations: { "portmend.dev/recorded": record } });
  expect(await docsAfter(pod, "--config", file(config))).toEqual([resource("Pod", "53/TCP")]);
});

test("the README shows the report that examples/build gives", () => {
  const [report] = read("examples/build/expected.txt").split("check exited");
  expect(read("README.md")).toContain(`$ portmend check --quiet prod\n${report}`);
});

/** These pages open with a console block from the example that they link to first. `...` stands for omitted lines. */
const PAGES_WITH_EXAMPLE = ["usage", "kustomize", "container", "kpt", "pipe", "config"];

const consoleBlockOf = (page) => read(`docs/${page}.md`).match(/```console\n(.*?)```/s)[1];
const COMMAND = /^\$ ((?:.*\|\n)*.*)\n/gm;
const outputIn = (block) => block.replace(COMMAND, "").split(/^\.\.\.\n/m);
const unindented = (text) => text.replace(/^ +/gm, "");

test.each(PAGES_WITH_EXAMPLE)("docs/%s.md shows the commands and the output of its example", (page) => {
  const [, example] = read(`docs/${page}.md`).match(/\(\.\.\/(examples\/[\w-]+)\)/);
  const block = consoleBlockOf(page);
  const script = unindented(read(`${example}/run.sh`));
  for (const [, command] of block.matchAll(COMMAND)) expect(script).toContain(unindented(command));
  for (const lines of outputIn(block)) expect(read(`${example}/expected.txt`)).toContain(lines);
});

test("docs/rules.md shows what explain prints", async () => {
  const printed = succeeded(exec(BIN, ["explain", "lost-port"]));
  for (const lines of outputIn(consoleBlockOf("rules"))) expect(printed).toContain(lines);
});

test.each(PAGES)("the links in %s lead somewhere", (page) => {
  const anchorsIn = (path) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = [...read(page).matchAll(/\]\(([^)#]*)#?([^)]*)\)/g)].filter(([, name, anchor]) => {
    const path = name ? join(dirname(page), name) : page;
    return !existsSync(join(ROOT, path)) || (anchor && !anchorsIn(path).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
