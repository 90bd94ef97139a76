import { afterAll, vi } from "vitest";

// The files of a worker share its process, so what one has stubbed must not reach the next.
afterAll(() => {
  vi.unstubAllEnvs().restoreAllMocks().useRealTimers();
});
