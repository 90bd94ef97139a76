import type { z } from "zod";

/** A field that counts as absent when it has the wrong type. */
export function lenient<T extends z.ZodType>(schema: T) {
  return schema.optional().catch(undefined);
}
