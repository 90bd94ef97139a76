import { type Assertion, expect, vi } from "vitest";

const PATIENCE = { timeout: 150_000, interval: 250 };

/** Like `expect.poll`, which loses track of its test when tests run concurrently. */
export function eventually<T>(read: () => T | Promise<T>): Assertion<T> {
  return new Proxy({} as Assertion<T>, {
    get:
      (_, matcher) =>
      (...expected: unknown[]) =>
        vi.waitFor(async () => Reflect.get(expect(await read()), matcher)(...expected), PATIENCE),
  });
}
