// Prints the JSON Schema of a PortMend.
import * as z from "zod/mini";
import { configSchemas } from "../src/krm/schema.ts";

console.log(
  JSON.stringify({ title: "PortMend", ...z.toJSONSchema(configSchemas().portMend, { target: "draft-7" }) }, null, 2),
);
