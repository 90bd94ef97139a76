import { setTimeout as pause } from "node:timers/promises";
import { type Assertion, expect } from "vitest";

const TIMEOUT_MS = 150_000;

/** Most reads start a program, so a slow one is followed by a longer pause, which leaves the processor to the cluster. */
async function retryUntilItPasses(check: () => Promise<void>): Promise<void> {
  for (const deadline = performance.now() + TIMEOUT_MS; ; ) {
    const began = performance.now();
    try {
      return await check();
    } catch (error) {
      if (began > deadline) throw error;
    }
    await pause(Math.min(200 + 2 * (performance.now() - began), 2000));
  }
}

/** Like `expect.poll`, which loses track of its test when tests run concurrently. */
export function eventually<T>(read: () => T | Promise<T>): Assertion<T> {
  const polling =
    (matcher: string | symbol) =>
    (...expected: unknown[]) =>
      retryUntilItPasses(async () => {
        const assertion = expect(await read());
        Reflect.get(assertion, matcher).apply(assertion, expected);
      });
  return new Proxy({} as Assertion<T>, { get: (_, matcher) => polling(matcher) });
}
