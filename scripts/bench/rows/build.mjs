import { asStream, bundles, service } from "../input.mjs";
import { compare, PORTMEND, tree } from "../measure.mjs";

const patch = service(0).replace("targetPort: http", "targetPort: 8080");
const root = tree({
  "base/all.yaml": asStream(bundles(20)),
  "base/kustomization.yaml": { resources: ["all.yaml"] },
  "site/kustomization.yaml": { resources: ["../base"], patches: [{ patch }] },
});
const site = `${root}/site`;

compare("build, against kustomize build", [[...PORTMEND, "build", site]], [["kustomize", "build", site]]);
