import { Failure } from "#core/support/errors";

/** The error codes of the OCI distribution specification, with the HTTP status of each. */
export const REGISTRY_CODES = {
  BLOB_UNKNOWN: 404,
  BLOB_UPLOAD_INVALID: 400,
  BLOB_UPLOAD_UNKNOWN: 404,
  DIGEST_INVALID: 400,
  MANIFEST_BLOB_UNKNOWN: 400,
  MANIFEST_INVALID: 400,
  MANIFEST_UNKNOWN: 404,
  NAME_INVALID: 400,
  NAME_UNKNOWN: 404,
  SIZE_INVALID: 400,
  UNAUTHORIZED: 401,
  DENIED: 403,
  UNSUPPORTED: 405,
  TOOMANYREQUESTS: 429,
  UNAVAILABLE: 503,
  UNKNOWN: 500,
} as const;

export type RegistryCode = keyof typeof REGISTRY_CODES;

/** A refusal about images or blobs, in the vocabulary of the distribution specification. */
export class RegistryError extends Failure {
  override name = "RegistryError";
  readonly code: RegistryCode;
  readonly status: number;

  constructor(code: RegistryCode, message: string, status: number = REGISTRY_CODES[code]) {
    super(message);
    this.code = code;
    this.status = status;
  }
}
