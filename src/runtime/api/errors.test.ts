import { expect, test } from "vitest";
import { BlobStoreUnavailable } from "#core/store/blob-store";
import { StoreUnavailable } from "#core/store/engine";
import { toStatusError } from "./errors.ts";

test.each([
  [new BlobStoreUnavailable("cannot use s3://internal"), 503],
  [new StoreUnavailable("PostgreSQL cannot be reached at internal"), 503],
  [new TypeError("internal is not a function"), 500],
])("a caller is not told the details of %s", (error, code) => {
  const told = toStatusError(error).toStatus();
  expect(told.code).toBe(code);
  expect(told.message).not.toContain(error.message);
});
