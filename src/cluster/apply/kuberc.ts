/** The defaults that the user's kuberc gives kubectl's commands. Nothing but that file tells of them. */

import { homedir } from "node:os";
import { join } from "node:path";
import { get, listAt, textAt } from "../../base/data.ts";
import { attempt } from "../../base/errors.ts";
import { show } from "../../function/ports/entry.ts";
import { readSource } from "../../yaml/read/bytes.ts";
import { flagValue } from "../flags.ts";
import type { Kubectl } from "../kubectl.ts";

/** A command's default flags, each as `--name=value`. */
export type KubercDefaults = (command: string) => string[];

export async function readKuberc(flags: string[], kubectl: Kubectl): Promise<KubercDefaults> {
  const { KUBERC } = process.env;
  const named = flagValue(flags, "kuberc");
  // kubectl 1.34 reads the usual file whatever $KUBERC says, and later versions read that one.
  const paths = named ? [named] : [join(homedir(), ".kube", "kuberc"), ...(KUBERC ? [KUBERC] : [])];
  // kubectl reports a file that cannot be read.
  const documents = paths.flatMap((path) => attempt(() => readSource(path).documents.map(({ data }) => data)) ?? []);
  const defaults = documents.flatMap((data) => [...listAt(data, "defaults"), ...listAt(data, "overrides")]);
  // A kubectl that reads no kuberc has no flag for one.
  const isRead = KUBERC !== "off" && defaults.length > 0 && (await kubectl(["options"])).stdout.includes("--kuberc");
  return (command) =>
    (isRead ? defaults : [])
      .filter((one) => textAt(one, "command")?.trim() === command)
      .flatMap((one) => [...listAt(one, "options"), ...listAt(one, "flags")])
      .map((option) => `--${show(get(option, "name"))}=${show(get(option, "default"))}`);
}
