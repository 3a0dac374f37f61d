/** Caches, so that no value is computed twice. */

import type { Json } from "./data.ts";

/** Calls `make` when the value is first needed, and remembers the result. */
export function onDemand<Value>(make: () => Value): () => Value {
  let made: Value | undefined;
  return () => (made ??= make());
}

/** Calls `make` once for each object. The result is remembered until that object is garbage collected. */
export function perObject<Key extends object, Value>(make: (key: Key) => Value): (key: Key) => Value {
  const made = new WeakMap<Key, Value>();
  return (key) => {
    const value = made.get(key) ?? make(key);
    made.set(key, value);
    return value;
  };
}

/**
 * Calls `answer` once for each distinct `question`, compared as JSON. Equal questions get the very same answer object,
 * so an answer can serve as a key in a Map.
 */
export type Memo<Answer> = (question: Json, answer: () => Answer) => Answer;

export function memo<Answer>(): Memo<Answer> {
  const answers = new Map<string, { known: Answer }>();
  return (question, answer) => {
    const key = JSON.stringify(question);
    const { known } = answers.get(key) ?? { known: answer() };
    answers.set(key, { known });
    return known;
  };
}
