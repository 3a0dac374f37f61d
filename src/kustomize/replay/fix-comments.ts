/**
 * A patch that `--fix` added is recognized by how the comment on its first line ends, so these texts must never change.
 */

export const COMMENT_ENDS = { repair: "this puts that right.", test: "This fails once the base no longer has that." };

export function isAddedByFix(patchText: string): boolean {
  const [comment = ""] = patchText.split("\n", 1);
  return comment.startsWith("# ") && Object.values(COMMENT_ENDS).some((end) => comment.endsWith(end));
}
