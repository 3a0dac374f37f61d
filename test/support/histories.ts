// Port lists with their patches, kustomize's result after each patch, and the intended list. The replay's unit tests
// use these cases without kustomize, and the end-to-end tests check the results against the real kustomize.
const remove = (index) => ({ op: "remove", path: `/${index}` });
const append = (value) => ({ op: "add", path: "/-", value });

// name, kind, base, [patch, kustomize's list after the patch]..., intended list, rules
export const HISTORIES = [
  ["a safe order", "Service", "t=53 u=53/UDP", [["label", "t=53 u=53/UDP"]], "t=53 u=53/UDP", []],
  ["a lost twin", "Service", "u=53/UDP t=53", [["label", "t=53"]], "u=53/UDP t=53", ["lost-port"]],
  ["a lost alias", "Deployment", "a=80 b=80", [["label", "b=80"]], "a=80 b=80", ["lost-port"]],
  [
    "an ignored edit",
    "Service",
    "web=80/TCP",
    [["80,targetPort:8", "web=80/TCP"]],
    "web=80/TCP,targetPort:8",
    ["ignored-patch"],
  ],
  ["an ignored twin", "Service", "t=53", [["u=53/UDP", "t=53"]], "t=53 u=53/UDP", ["ignored-patch"]],
  [
    "an ignored delete",
    "Service",
    "d=5/TCP w=80/TCP",
    [["5,$patch:delete", "d=5/TCP w=80/TCP"]],
    "w=80/TCP",
    ["ignored-patch"],
  ],
  ["a deleted twin", "Service", "t=53/TCP u=53/UDP", [["53/UDP,$patch:delete", "t=53/TCP"]], "t=53/TCP", []],
  [
    "an edit of a lost twin",
    "Service",
    "u=53/UDP t=53",
    [
      ["label", "t=53"],
      ["53/UDP,targetPort:5", "t=53"],
    ],
    "u=53/UDP,targetPort:5 t=53",
    ["lost-port"],
  ],
  [
    "a delete that closes the number",
    "Service",
    "u=53/UDP t=53 w=80",
    [
      ["label", "t=53 w=80"],
      ["53,$patch:delete", "w=80"],
    ],
    "w=80",
    ["removed-port"],
  ],
  ["a renumbering", "Service", "web=80", [["web=81", "web=81 web=80"]], "web=81", ["renumbered-port"]],
  ["a renumbering of the alias that is lost", "Deployment", "a=80 b=80", [["a=81", "a=81 b=80"]], "a=81 b=80", []],
  [
    "an edit of one half of a TCP/UDP",
    "Service",
    "d=53/TCP/UDP",
    [["53/UDP,targetPort:5", "53/UDP,targetPort:5 d=53/TCP/UDP"]],
    "d-udp=53/UDP,targetPort:5 d=53/TCP",
    ["ignored-patch"],
  ],
  [
    "a delete of one half of a TCP/UDP",
    "Service",
    "d=53/TCP/UDP",
    [["53/UDP,$patch:delete", "d=53/TCP/UDP"]],
    "d=53/TCP",
    ["ignored-patch"],
  ],
  [
    "an entry appended after a loss",
    "Service",
    "u=53/UDP t=53",
    [
      ["label", "t=53"],
      [append({ name: "w", port: 80 }), "t=53 w=80"],
    ],
    "u=53/UDP t=53 w=80",
    ["lost-port"],
  ],
  [
    "a lost twin that a patch adds again",
    "Service",
    "u=53/UDP t=53",
    [
      ["label", "t=53"],
      [append({ name: "u", port: 53, protocol: "UDP" }), "t=53 u=53/UDP"],
    ],
    "t=53 u=53/UDP",
    [],
  ],
  [
    "a position before any merge",
    "Service",
    "u=53/UDP t=53",
    [
      [remove(0), "t=53"],
      ["label", "t=53"],
    ],
    "t=53",
    [],
  ],
  [
    "a position after a loss",
    "Service",
    "u=53/UDP t=53 w=80",
    [
      ["label", "t=53 w=80"],
      [remove(0), "w=80"],
    ],
    "w=80",
    ["unsure-list"],
  ],
  [
    "a replaced container",
    "Rollout",
    "web=80 log=514/UDP",
    [["image", ""]],
    "web=80 log=514/UDP",
    ["replaced-container"],
  ],
  ["a replaced container with no ports on purpose", "Rollout", "web=80", [[[], ""]], "", []],
  [
    "ports emptied after a replaced container",
    "Rollout",
    "web=80",
    [
      ["image", ""],
      [[], ""],
    ],
    "",
    [],
  ],
  ["a restated entry", "Rollout", "log=514/UDP", [["514", "514"]], "log=514/UDP", ["lost-field"]],
];
