/** Work that is done once at most. */

import type { Json } from "./data.ts";

/** Makes the value when it is first asked for, which in most runs is never. */
export function onDemand<Value>(make: () => Value): () => Value {
  let made: Value | undefined;
  return () => (made ??= make());
}

/** Gives equal questions the very same answer, so that what is worked out from it need be worked out only once. */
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
