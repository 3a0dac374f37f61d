// Proposed edits, made in the text of the user's files.
import { expect, test } from "vitest";
import { addProposal, deleteProposal, draftsFor, entryProposal } from "../../../src/check/fix/proposals.ts";
import { Field } from "../../../src/yaml/read/resources.ts";
import { Source } from "../../../src/yaml/read/source.ts";
import { unmarked } from "../../support/forms.ts";

const rootOf = (text) => new Field(new Source("f.yaml", text).documents[0]);
const stateTcp = (entry) => entryProposal(entry, "", (old) => ({ ...old, protocol: "TCP" }));

function expectDraft(marked, propose) {
  const [before, after] = unmarked(marked);
  expect(draftsFor(propose(rootOf(before))).get("f.yaml")).toBe(after);
}

test("an edit finds its entry after an earlier edit has inserted an entry above, and comments stay", () => {
  expectDraft("ports:\n«- port: 1\n»- port: 53 # dns\n«  protocol: TCP\n»", (root) => [
    addProposal(root.at("ports"), "", { port: 1 }, "first"),
    stateTcp(root.at("ports", 0)),
  ]);
});

test("a delete that two overlays ask for is written once, with nothing but the key", () => {
  expectDraft("ports:\n- port: 81\n«- port: 80\n  protocol: UDP\n  $patch: delete\n»", (root) =>
    ["a", "b"].map((name) => deleteProposal(root.at("ports"), { name, port: 80, protocol: "UDP" }, true)),
  );
});

test("an inline patch is edited in its place, also when a patch is added above it", () => {
  expectDraft(
    "patches:\n«- path: new.yaml\n»- patch: |\n    ports:\n    - port: 53\n«      protocol: TCP\n»",
    (root) => {
      const host = root.at("patches", 0, "patch");
      const entry = new Field(host.inline().documents[0], ["ports", 0], host);
      return [stateTcp(entry), addProposal(root.at("patches"), "", { path: "new.yaml" }, "first")];
    },
  );
});
