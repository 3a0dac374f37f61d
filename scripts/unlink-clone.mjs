// npm prepares a git URL by running `npm install` in a throwaway clone. Under --global that links the clone into the
// global folder, so the real install would land in the clone and be deleted with it.
import { existsSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";

const { _PACOTE_NO_PREPARE_: inClone, npm_config_global_prefix: prefix } = process.env;
const link = `${prefix}/lib/node_modules/portmend`;

if (inClone && existsSync(link) && realpathSync(link) === process.cwd()) {
  unlinkSync(link);
  mkdirSync(link);
}
