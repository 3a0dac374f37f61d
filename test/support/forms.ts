// Manifests that only Go's YAML readers accept, or that those readers interpret differently from other readers.

/** The text before and after portmend, from a text in which «x» is added and ‹x› is removed. */
export const unmarked = (marked) => [/«[^»]*»|[‹›]/g, /‹[^›]*›|[«»]/g].map((marks) => marked.replace(marks, ""));

const HEAD = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\n";
const PORTS = "  ports:\n  - port: 80\n«    protocol: TCP\n»";
const SERVICE = `${HEAD}spec:\n${PORTS}`;
const JSON_SERVICE = (name) =>
  `{"apiVersion":"v1","kind":"Service","metadata":{"name":"${name}"},` +
  '"spec":{"ports":[{"port":80«,"protocol":"TCP"»}]}}';

const service = (lines) => `${HEAD}spec:\n${lines}${PORTS}`;
const ports = (lines) => `${HEAD}spec:\n  ports:${lines}`;
const pod = (lines) =>
  `apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  containers:\n  - name: app\n${lines}` +
  "    ports:\n    - containerPort: 80\n«      protocol: TCP\n»";
const item = (text) => `- ${text.replace(/\n(?!»?$)(«?)/g, "\n$1  ")}`;
const list = (...items) => `apiVersion: v1\nkind: List\nmetadata: {name: all}\nitems:\n${items.join("")}`;

/** Forms that yq, kpt and Helm accept too. */
export const FORMS = [
  ["a tagged merge key", service("  selector: &s {a: b}\n  more:\n    !!merge <<: *s\n")],
  ["a closing quote in column 0", pod("    args:\n    - 'a\n\n'\n")],
  [
    "a quoted value that goes on like a key",
    pod('    env:\n    - name: A\n      value: "a\n    ports: []\nkind: ConfigMap"\n'),
  ],
  [
    "a comma in column 0",
    ports(" [{name: a, port: 80«, protocol: TCP»} # web\n, {name: b, port: 81«, protocol: TCP»}]\n"),
  ],
  ["brackets laid out as in JSON", ports(" [{\n  port: 80«,\n  protocol: TCP»\n}]\n")],
  ["brackets indented by tabs", ports(' [\n\t{\n\t\t"port": 80,\n\t\t"name": "a"«,\n\t\t"protocol": "TCP"»\n\t}\n]\n')],
  ["a bare dash in brackets", pod("    command: [kubectl, apply, -f, -]\n    more: {a: -, b: -}\n")],
  ["a colon that ends a value in brackets", pod("    args: [--addr, host:, -v]\n")],
  ["an escaped single quote", pod('    args: ["it\\\'s", "\\\\\'"]\n')],
  ["a comment with no space before it", pod('    args: [a,#one\n      "b"]#two\n')],
  ["a literal's header at its key's column", service("  note:\n  |\n    text\n")],
  ["an alias as a key", service("  selector: {&k app: a}\n  more:\n    *k: b\n")],
  ["an explicit key", service("  more:\n    ? a\n    : b: 'c\nports: d'\n")],
  ["keys that are not text", service("  more:\n    80: a\n    true: b\n    1.5: c\n")],
  ["tags", service("  more: {a: !!binary aGk=, b: !!float 1, c: !custom 1, d: !!timestamp 2020-01-01}\n")],
  [
    "numbers in other bases",
    ports(
      "\n  - {name: a, port: 0x50«, protocol: TCP»}\n  - {name: b, port: 0b1_0001«, protocol: TCP»}\n" +
        '  - {name: c, port: !!int "82"«, protocol: TCP»}\n',
    ),
  ],
  [
    "a closing quote in column 0 of a list's item",
    list(
      "- apiVersion: v1\n  kind: ConfigMap\n  metadata: {name: c}\n  data:\n    a: 'x\n- kind: Service\n'\n",
      item(SERVICE),
    ),
  ],
];

/** Forms that kubectl accepts, and that yq, kpt or Helm refuses or reads differently. */
export const KUBECTL_FORMS = [
  ["lone carriage returns", SERVICE.replaceAll("\n", "\r")],
  ["a line that ends in a line separator", pod("    image: a # note\u2028")],
  ["a marker with a comment right after it", `${SERVICE}---#next\n${pod("")}`],
  ["an absent value in braces", pod("    more: {a: , b: 1}\n")],
  ["text after an end marker", `${SERVICE}...\nnot: [read\n`],
  [
    "text after a root in braces",
    "---\n{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80«, protocol: TCP»}]}}}\n" +
      "not: [read\n",
  ],
  ["text after a root in JSON, below a marker", `---\n${JSON_SERVICE("a")},\n`],
  ["text that is indented less than the root", `${item(SERVICE).replace("-", " ")}EOF\n`],
  ["a directive with no end marker before it", `${SERVICE}%YAML 1.1\n---\n${pod("")}`],
  ["a line separator in quotes", service('  more: {a: "b\u2028- c"}\n')],
  ["an escaped line end before a blank line", service('  more: "a\\\n\n    b\\\\\n\n    c"\n')],
  ["a fraction as a key", service("  more: {1.10: a, 1.23456789012: b}\n")],
  ["JSON objects back to back", `${JSON_SERVICE("a")}${JSON_SERVICE("} {")} ${JSON_SERVICE("c")}`],
  ["null between JSON objects", `${JSON_SERVICE("a")}\nnull\nnull\n${JSON_SERVICE("b")}\nnull\n`],
  ["a key written twice, in JSON", JSON_SERVICE("a").replace('"ports"', '"ports":[{"port":1}],"po\\u0072ts"')],
  ["a key written twice", service("  ports:\n  - port: 81\n")],
  [
    "a merge key that overrides the key above it",
    ports("\n  - &u {name: u, port: 53, protocol: UDP}\n  - {protocol: tcp, <<: *u, name: v, port: 54}\n"),
  ],
  [
    "a merge key that would come to override it",
    ports("\n  - &t {name: t, port: 53«, protocol: TCP»}\n  - {‹protocol: UDP, ›<<: *t, name: u«, protocol: UDP»}\n"),
  ],
  ["a kind that is merged in", `kind: ConfigMap\n<<: {kind: Service}\n${SERVICE.replace("kind: Service\n", "")}`],
  [
    "an anchor that another item uses",
    list(
      item(ports(" &p [{port: 80«, protocol: TCP»}]\n")),
      "- apiVersion: v1\n  kind: Other\n  metadata: {name: b}\n  ports: ‹*p›«[{port: 80}]»\n",
    ),
  ],
  [
    "a list whose items have no type",
    "apiVersion: v1\nkind: ServiceList\nitems:\n" +
      "- metadata: {name: a}\n  spec: {ports: [{port: 80«, protocol: TCP»}]}\n",
  ],
];
