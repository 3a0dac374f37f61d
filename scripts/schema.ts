// Writes the JSON Schema of a PortMend.
import { writeFileSync } from "node:fs";
import * as z from "zod/mini";
import { configSchemas } from "../src/krm/schema.ts";

const schema = { title: "PortMend", ...z.toJSONSchema(configSchemas().portMend, { target: "draft-7" }) };
writeFileSync("fn-config/portmend.schema.json", `${JSON.stringify(schema, null, 2)}\n`);
