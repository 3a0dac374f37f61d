import { serveApi } from "../../scripts/apiserver.mjs";
import { exec, tree } from "./run.ts";

/** A throwaway API server on loopback, with a kubectl that is pointed at it. */
export async function startApiServer() {
  const server = await serveApi(tree());
  return { ...server, kubectl: (args, input) => exec("kubectl", args.split(" "), { env: server.env, input }) };
}
