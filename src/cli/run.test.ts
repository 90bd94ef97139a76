import { Command } from "commander";
import { expect, onTestFinished, test, vi } from "vitest";
import { StoreUnavailable } from "#core/store/engine";
import { Failure, noRoom, UsageError } from "#core/support/errors";
import { run } from "./run.ts";

const failingWith = (error) =>
  run(
    new Command().action(() => Promise.reject(error)),
    [],
  );

test.each([
  [new Failure("it failed"), 1],
  [new UsageError("it is wrong"), 2],
  [new StoreUnavailable("PostgreSQL cannot be reached"), 1],
  [noRoom(), 1],
])("%s is one line, and the exit code %i", async (error, code) => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => {
    write.mockRestore();
    process.exitCode = undefined;
  });
  await failingWith(error);
  expect([write.mock.calls, process.exitCode]).toEqual([[[`error: ${error.message}\n`]], code]);
});

test("a bug keeps its stack trace", async () => {
  await expect(failingWith(new TypeError("a bug"))).rejects.toThrow(TypeError);
});
