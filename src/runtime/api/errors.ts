import { qualifiedName, type ResourceType } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import { BlobStoreUnavailable } from "#core/store/blob-store";
import { StoreUnavailable } from "#core/store/engine";
import { DISK_FULL_MESSAGE, Failure, isDiskFull } from "#core/support/errors";

/** What is wrong with one field, such as `spec.tags[0].name`. */
export interface FieldProblem {
  field: string;
  message: string;
}

export const MAX_PROBLEMS = 20;

function detailsOf({ group, plural }: ResourceType, name: string) {
  return { group, kind: plural, name };
}

export function notFound(type: ResourceType, name: string): StatusError {
  return new StatusError("NotFound", `${qualifiedName(type)} "${name}" not found`, detailsOf(type, name));
}

export function alreadyExists(type: ResourceType, name: string): StatusError {
  return new StatusError("AlreadyExists", `${qualifiedName(type)} "${name}" already exists`, detailsOf(type, name));
}

export function forbidden(type: ResourceType, name: string, why: string): StatusError {
  return new StatusError("Forbidden", `${qualifiedName(type)} "${name}" is forbidden: ${why}`, detailsOf(type, name));
}

export function conflict(
  type: ResourceType,
  name: string,
  why = "the object has been modified; please apply your changes to the latest version and try again",
): StatusError {
  const message = `Operation cannot be fulfilled on ${qualifiedName(type)} "${name}": ${why}`;
  return new StatusError("Conflict", message, detailsOf(type, name));
}

export function invalid({ group, kind }: ResourceType, name: string, problems: FieldProblem[]): StatusError {
  const causes = problems.slice(0, MAX_PROBLEMS).map((problem) => ({ reason: "FieldValueInvalid", ...problem }));
  const summary = causes.map(({ field, message }) => `${field}: ${message}`).join(", ");
  const message = `${group ? `${kind}.${group}` : kind} "${name}" is invalid: ${summary}`;
  return new StatusError("Invalid", message, { group, kind, name, causes });
}

export function refuseInvalid(type: ResourceType, name: string, problems: FieldProblem[]): void {
  if (problems.length > 0) throw invalid(type, name, problems);
}

export function badRequest(message: string): StatusError {
  return new StatusError("BadRequest", message);
}

/** Converts any error to a Status that is safe to show the caller. */
export function toStatusError(error: unknown): StatusError {
  if (error instanceof StatusError) return error;
  if (isDiskFull(error)) return new StatusError("ServiceUnavailable", DISK_FULL_MESSAGE);
  if (error instanceof StoreUnavailable)
    return new StatusError("ServiceUnavailable", "the store is unavailable; try again");
  // The error's own message names the bucket, and may name the account.
  if (error instanceof BlobStoreUnavailable)
    return new StatusError("ServiceUnavailable", "the blob store fails; the server's log has the cause");
  if (error instanceof Failure) return badRequest(error.message);
  return new StatusError("InternalError", "an internal error occurred; the server's log has the cause");
}
