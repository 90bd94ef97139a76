import { type Command, CommanderError } from "commander";
import { StoreUnavailable } from "#core/store/engine";
import { Failure, fileProblemOf, isDiskFull, UsageError } from "#core/support/errors";
import { progress } from "./output.ts";

/** Runs a command line, and turns its outcome into an exit code: 1 for a failure, 2 for wrong usage. */
export async function run(program: Command, argv: string[]): Promise<void> {
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    // The reader of the output, such as `head`, has closed the pipe.
    if (error.code === "EPIPE") process.exit();
    throw error;
  });
  try {
    await throwInsteadOfExit(program).parseAsync(argv, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : 2;
      return;
    }
    if (!isExpected(error)) throw error;
    const problem = "path" in error && fileProblemOf(error);
    progress(`error: ${problem ? `${error.path}: ${problem}` : error.message}`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}

/** Whether an error is printed as a message. Any other is a bug, which its stack trace helps to find. */
function isExpected(error: unknown): error is Error {
  if (error instanceof Failure || error instanceof StoreUnavailable) return true;
  return error instanceof Error && ("syscall" in error || isDiskFull(error));
}

function throwInsteadOfExit(command: Command): Command {
  command.commands.forEach(throwInsteadOfExit);
  return command.exitOverride();
}
