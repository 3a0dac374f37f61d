/** Reads the default flags that the user's kuberc file gives kubectl's commands. No kubectl command prints them. */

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
  // kubectl 1.34 reads ~/.kube/kuberc whatever $KUBERC says, and later versions read $KUBERC. So both files count.
  const paths = named ? [named] : [join(homedir(), ".kube", "kuberc"), ...(KUBERC ? [KUBERC] : [])];
  // An unreadable file is skipped here, since kubectl itself reports it.
  const documents = paths.flatMap((path) => attempt(() => readSource(path).documents.map(({ data }) => data)) ?? []);
  const defaults = documents.flatMap((data) => [...listAt(data, "defaults"), ...listAt(data, "overrides")]);
  // A kubectl that is too old to read a kuberc has no --kuberc flag.
  const isRead = KUBERC !== "off" && defaults.length > 0 && (await kubectl(["options"])).stdout.includes("--kuberc");
  return (command) =>
    (isRead ? defaults : [])
      .filter((section) => textAt(section, "command")?.trim() === command)
      .flatMap((section) => [...listAt(section, "options"), ...listAt(section, "flags")])
      .map((option) => `--${show(get(option, "name"))}=${show(get(option, "default"))}`);
}
