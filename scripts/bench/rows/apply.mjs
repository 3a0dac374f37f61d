import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { serveApi } from "../../apiserver.mjs";
import { asStream, workloads } from "../input.mjs";
import { compare, PORTMEND, tree } from "../measure.mjs";

process.env.PATH = `${resolve(".tools/kube/bin")}:${process.env.PATH}`;
const { env, stop } = await serveApi(tree({}));
const onServer = (...command) => [
  "env",
  `KUBECONFIG=${env.KUBECONFIG}`,
  `KUBECACHEDIR=${env.KUBECACHEDIR}`,
  ...command,
];

try {
  for (const flags of [[], ["--server-side"], ["--server-side", "--force-conflicts"]]) {
    for (const count of [200, 3]) {
      const input = asStream(workloads(count)).replaceAll("namespace: team-", `namespace: team-${flags.length}-`);
      const apply = ["apply", ...flags, "-f", "-"];
      execFileSync("kubectl", apply, { env, input, stdio: "pipe" });
      const label = `${["apply", ...flags].join(" ")} of ${count} unchanged resources, against kubectl`;
      compare(
        label,
        [onServer(...PORTMEND, ...apply), input],
        [onServer("kubectl", ...apply), input],
        flags.length > 0 ? 9 : 3,
      );
    }
  }
} finally {
  await stop();
}
