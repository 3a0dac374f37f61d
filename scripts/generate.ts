// Writes the JSON Schema of a PortMend, and the tables of docs/rules.md and docs/remedies.md.
import { readFileSync, writeFileSync } from "node:fs";
import * as z from "zod/mini";
import { RULE_IDS } from "../src/check/rules/catalogue.ts";
import { configSchemas } from "../src/function/krm/schema.ts";
import { withRemedyTable, withRuleTables } from "./rule-tables.ts";

const schema = { title: "PortMend", ...z.toJSONSchema(configSchemas(RULE_IDS).portMend, { target: "draft-7" }) };
writeFileSync("fn-config/portmend.schema.json", `${JSON.stringify(schema, null, 2)}\n`);
writeFileSync("docs/rules.md", withRuleTables(readFileSync("docs/rules.md", "utf8")));
writeFileSync("docs/remedies.md", withRemedyTable(readFileSync("docs/remedies.md", "utf8")));
