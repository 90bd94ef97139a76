import { type Assertion, expect, vi } from "vitest";

const PATIENCE = { timeout: 150_000, interval: 250 };

/** Like `expect.poll`, which loses track of its test when tests run concurrently. */
export function eventually<T>(read: () => T | Promise<T>): Assertion<T> {
  const patient =
    (matcher: string | symbol) =>
    (...expected: unknown[]) =>
      vi.waitFor(async () => {
        const assertion = expect(await read());
        Reflect.get(assertion, matcher).apply(assertion, expected);
      }, PATIENCE);
  return new Proxy({} as Assertion<T>, { get: (_, matcher) => patient(matcher) });
}
