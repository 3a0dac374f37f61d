// Prints the JSON Schema of a PortMend.
import * as z from "zod/mini";
import { portMend } from "../src/krm/schema.ts";

console.log(JSON.stringify({ title: "PortMend", ...z.toJSONSchema(portMend, { target: "draft-7" }) }, null, 2));
