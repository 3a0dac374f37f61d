import { delimiter, join } from "node:path";
import { defineConfig } from "vitest/config";

// scripts/install-tools.sh puts kustomize, helm, kubectl and the API server here.
const PATH = [join(import.meta.dirname, ".tools/kube/bin"), process.env.PATH].join(delimiter);

const project = (name: string, include: string[], testTimeout: number, exclude: string[] = []) => ({
  test: {
    name,
    include,
    exclude,
    testTimeout,
    hookTimeout: testTimeout,
    env: { PATH },
    chaiConfig: { truncateThreshold: 500 },
  },
});

export default defineConfig({
  test: {
    coverage: { include: ["src/**"], reporter: ["text"], reportsDirectory: "node_modules/.cache/coverage" },
    projects: [
      project("unit", ["test/**/*.test.ts"], 120_000, ["test/e2e/**", "test/argocd/**", "test/container/**"]),
      project("e2e", ["test/e2e/**/*.test.ts"], 600_000),
      project("argocd", ["test/argocd/*.test.ts"], 600_000),
      project("container", ["test/container/*.test.ts"], 600_000),
    ],
  },
});
