/** Every rule, in the order of docs/rules.md. The tables on that page are generated from this list. */

import { NOTHING_LIVE } from "../../cluster/live/nothing-live.ts";
import { APPLY_DAMAGE } from "../../cluster/model/foresee.ts";
import { REPEATED_FIELD, UNMATCHED_ORIGINALS, UNMATCHED_POD_SPEC } from "../../function/krm/mistakes.ts";
import { ALIAS, MERGED_ALIAS, UNMERGEABLE_ALIAS } from "../../function/ports/aliases.ts";
import { REPEATED_KEY, REPEATED_NAME } from "../../function/ports/conflicts.ts";
import { NORMALIZED_PORT } from "../../function/ports/normalize.ts";
import { RENUMBERED_PORT, RENUMBERED_TWIN, REPEATED_ENTRY } from "../../function/ports/repeats.ts";
import { LOST_FIELD, LOST_PORT, OVERWRITTEN_PORT, REMOVED_PORT } from "../../function/ports/restore.ts";
import { SPELLED_TWIN } from "../../function/record.ts";
import { DROPPED_PORT } from "../../function/references/dropped.ts";
import { STALE_REFERENCE } from "../../function/references/stale.ts";
import { RENAMED_REFERENCE } from "../../function/renames.ts";
import { NO_ORIGINALS, UPSTREAM_PACKAGE } from "../../function/restore.ts";
import { MISMERGED_LIST, UPDATE_CONFLICT } from "../../kpt/merge.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { LEFT_IMPLICIT } from "../../kustomize/above/give-way.ts";
import { CONFLICTING_OVERLAYS } from "../../kustomize/above/harm.ts";
import { WRONG_KUSTOMIZATION } from "../../kustomize/build/wrong-kustomization.ts";
import { IGNORED_PATCH, REPLACED_CONTAINER } from "../../kustomize/replay/repair.ts";
import { COPIED_DAMAGE } from "../../kustomize/replay/replay.ts";
import { UNSURE_LIST } from "../../kustomize/replay/state.ts";
import { FRAGILE_TWIN, IMPLICIT_PROTOCOL, SHARED_NUMBER } from "./advice.ts";
import { PORT_RANGE } from "./other-kinds.ts";
import {
  EPHEMERAL_PORTS,
  HOST_IP_ALONE,
  HOST_NETWORK,
  OVERLAPPING_PORT,
  PROBE_PORT,
  REPEATED_HOST_PORT,
  SHARED_NAME,
  TOO_MANY_PORTS,
} from "./pod.ts";
import { PROTOCOL_MISMATCH, UNDECLARED_PORT, UNRESOLVED_NAME, UNRESOLVED_PORT } from "./references.ts";
import { MISSING_NAME, NO_PORTS, NODE_PORT, REPEATED_NODE_PORT } from "./service.ts";
import { APP_PROTOCOL, FIELD_TYPE, NAME_SYNTAX, PORT_NUMBER, PROTOCOL, UNKNOWN_FIELD } from "./syntax.ts";
import { NOT_CHECKED, UNPROVED_EDIT } from "./unchecked.ts";

export const RULE_GROUPS: Record<string, Rule[]> = {
  Damage: [
    LOST_PORT,
    LOST_FIELD,
    OVERWRITTEN_PORT,
    REPEATED_ENTRY,
    RENUMBERED_PORT,
    IGNORED_PATCH,
    REPLACED_CONTAINER,
    RENUMBERED_TWIN,
    UNSURE_LIST,
    COPIED_DAMAGE,
    FRAGILE_TWIN,
    APPLY_DAMAGE,
    MISMERGED_LIST,
    UPDATE_CONFLICT,
    REMOVED_PORT,
  ],
  Validity: [
    REPEATED_NAME,
    REPEATED_KEY,
    ALIAS,
    UNMERGEABLE_ALIAS,
    MERGED_ALIAS,
    RENAMED_REFERENCE,
    UNKNOWN_FIELD,
    FIELD_TYPE,
    PORT_NUMBER,
    PORT_RANGE,
    PROTOCOL,
    NAME_SYNTAX,
    APP_PROTOCOL,
    NO_PORTS,
    MISSING_NAME,
    NODE_PORT,
    REPEATED_NODE_PORT,
    REPEATED_HOST_PORT,
    HOST_NETWORK,
    EPHEMERAL_PORTS,
    TOO_MANY_PORTS,
    PROBE_PORT,
    HOST_IP_ALONE,
    OVERLAPPING_PORT,
    SHARED_NAME,
    IMPLICIT_PROTOCOL,
    SHARED_NUMBER,
  ],
  References: [UNRESOLVED_NAME, UNRESOLVED_PORT, PROTOCOL_MISMATCH, STALE_REFERENCE, DROPPED_PORT, UNDECLARED_PORT],
  "Input and config": [
    NOT_CHECKED,
    NOTHING_LIVE,
    UNPROVED_EDIT,
    WRONG_KUSTOMIZATION,
    CONFLICTING_OVERLAYS,
    LEFT_IMPLICIT,
    REPEATED_FIELD,
    UNMATCHED_ORIGINALS,
    UNMATCHED_POD_SPEC,
    NO_ORIGINALS,
    NORMALIZED_PORT,
    SPELLED_TWIN,
    UPSTREAM_PACKAGE,
  ],
};

export const RULES = Object.values(RULE_GROUPS).flat();
export const RULE_IDS = RULES.map(({ id }) => id);
