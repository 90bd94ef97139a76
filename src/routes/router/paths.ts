import { Failure } from "../../support/errors.ts";

const MAX_PATH_LENGTH = 2048;

/** A path as a client sends it: what cannot stand in a URL, such as a space or a quotation mark, is percent-encoded. */
export function readPath(text: string): string {
  if (!text.startsWith("/")) throw new Failure("must begin with /");
  if (/[\p{Cc}\p{Cs}?#]/u.test(text)) throw new Failure("may not have a control character, '?' or '#'");
  const path = text.replace(/[^\w\-.~!$&'()*+,;=:@%/[\]|^]/gu, encodeURIComponent);
  if (path.length > MAX_PATH_LENGTH) throw new Failure(`may not be longer than ${MAX_PATH_LENGTH} characters`);
  return path;
}

/** A Route's path is matched by whole segments, so a slash at its end says nothing. The root is "". */
export function withoutEndSlash(path: string): string {
  return path.endsWith("/") ? path.slice(0, -1) : path;
}
