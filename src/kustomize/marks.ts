/** The fields and annotations that the private copy adds to a resource, and reads back from its output. */

/** What the resource held just before a step. */
export const snapshotField = (step: number): string => `portmend-${step}`;

/** A merge patch sets this, so kustomize itself says which resources it reached. */
export const hitField = (step: number): string => `portmend-${step}-hit`;

export const MARKED_FIELD = /^portmend-(\d+)(-hit)?$/;

/** The number of the document that the resource was read from. */
export const ORIGIN_FIELD = "portmend-origin";

/** The same number, for a stand-in to select by. JSON patches keep annotations with this prefix. */
export const ORIGIN_ANNOTATION = "internal.config.kubernetes.io/portmend-origin";

/** The run of plain merges that the resource's last snapshot was taken for. */
export const RUN = "portmend-run";

/** Set for kustomize when it builds a copy. A function that still finds itself run there must not make another. */
export const IN_COPY = { PORTMEND_IN_COPY: "true" };
