/** Asks each question once, however many share it. Questions are the same if their JSON is. */
export class Memo {
  readonly #answers = new Map<string, Promise<unknown>>();

  once<T>(question: unknown, ask: () => Promise<T>): Promise<T> {
    const key = JSON.stringify(question);
    if (!this.#answers.has(key)) this.#answers.set(key, ask());
    return this.#answers.get(key) as Promise<T>;
  }
}
