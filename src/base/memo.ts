/** Work that is done once at most. */

import type { Json } from "./data.ts";

/** Makes the value only when it is first asked for. */
export function onDemand<Value>(make: () => Value): () => Value {
  let made: Value | undefined;
  return () => (made ??= make());
}

/** Works out one answer for each object, which is kept for as long as that object is. */
export function perObject<Key extends object, Value>(make: (key: Key) => Value): (key: Key) => Value {
  const made = new WeakMap<Key, Value>();
  return (key) => {
    const value = made.get(key) ?? make(key);
    made.set(key, value);
    return value;
  };
}

/**
 * Works out one answer for each distinct question. Equal questions get the same object, so it can be a key in a map.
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
