/** A failure whose message tells the user what went wrong; it is printed without a stack trace. */
export class Failure extends Error {
  override name = "Failure";
}

/** The command line or the configuration is wrong; the command exits 2. */
export class UsageError extends Failure {
  override name = "UsageError";
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}

/** Whether this is a system or library error with one of these codes, such as ENOENT. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && "code" in error && codes.includes(String(error.code));
}

/** For a `catch`: a file that is not there gives undefined, and any other error is thrown again. */
export function unlessMissing(error: unknown): undefined {
  if (!hasCode(error, "ENOENT", "ENOTDIR")) throw error;
}

/** For parsing where the cause of a failure does not matter: the result, or undefined if it throws. */
export function unlessThrows<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: "no such file",
  EACCES: "permission denied",
  EISDIR: "it is a folder",
  ENOTDIR: "a part of that path is not a folder",
  EEXIST: "a file of that name is in the way",
  ENOSPC: "the disk is full",
  EROFS: "the file system is read-only",
};

/** In plain words, what is wrong with a file, if this is one of the system's usual errors about one. */
export function fileProblemOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? FILE_PROBLEMS[String(error.code)] : undefined;
}

const POSTGRES_DISK_FULL = "53100";

/** What a client is told when its write finds no room. */
export const DISK_FULL_MESSAGE = "Berth's disk is full; prune images and the trash, or add space";

export function noRoom(): Error {
  return Object.assign(new Error("the disk is full"), { code: "ENOSPC" });
}

export function isDiskFull(error: unknown): boolean {
  return hasCode(error, "ENOSPC", "EDQUOT", "SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", POSTGRES_DISK_FULL);
}

/** For a `catch` around a write that can be done without: any error but a full disk is thrown again. */
export function unlessDiskFull(error: unknown): undefined {
  if (!isDiskFull(error)) throw error;
}
