import { Failure } from "#core/support/errors";

/** One reason for a failure, usually an invalid field. */
export interface StatusCause {
  reason?: string;
  message: string;
  field?: string;
}

/** The object that a Status is about. */
export interface StatusDetails {
  name?: string;
  group?: string;
  kind?: string;
  uid?: string;
  causes?: StatusCause[];
  retryAfterSeconds?: number;
}

/** The body with which the API reports a failure, or a success that has no object to return. */
export interface Status {
  apiVersion: "v1";
  kind: "Status";
  metadata: Record<string, never>;
  status: "Success" | "Failure";
  code: number;
  reason?: string;
  message?: string;
  details?: StatusDetails;
}

const CODES = {
  BadRequest: 400,
  Unauthorized: 401,
  Forbidden: 403,
  NotFound: 404,
  MethodNotAllowed: 405,
  NotAcceptable: 406,
  AlreadyExists: 409,
  Conflict: 409,
  Expired: 410,
  RequestEntityTooLarge: 413,
  UnsupportedMediaType: 415,
  Invalid: 422,
  TooManyRequests: 429,
  InternalError: 500,
  ServiceUnavailable: 503,
  Timeout: 504,
} as const;

export type StatusReason = keyof typeof CODES;

/** A failed API call, whether Berth received it or is about to answer with it. Decide by `reason`, never by text. */
export class StatusError extends Failure {
  override name = "StatusError";
  readonly reason: StatusReason;
  readonly code: number;
  readonly details: StatusDetails | undefined;

  constructor(reason: StatusReason, message: string, details?: StatusDetails) {
    super(message);
    this.reason = reason;
    this.code = CODES[reason];
    this.details = details;
  }

  /** From a server's reply, which need not be a Status and may give a reason that Berth does not know. */
  static fromReply(code: number, body: Partial<Status> | undefined, fallbackMessage: string): StatusError {
    const reasons = Object.keys(CODES) as StatusReason[];
    const reason =
      reasons.find((known) => known === body?.reason) ??
      reasons.findLast((known) => CODES[known] === code) ??
      "InternalError";
    return new StatusError(reason, body?.message ?? fallbackMessage, body?.details);
  }

  toStatus(): Status {
    const { code, reason, message, details } = this;
    return { apiVersion: "v1", kind: "Status", metadata: {}, status: "Failure", code, reason, message, details };
  }
}

export function success(details?: StatusDetails): Status {
  return { apiVersion: "v1", kind: "Status", metadata: {}, status: "Success", code: 200, details };
}

export function hasReason(error: unknown, ...reasons: StatusReason[]): error is StatusError {
  return error instanceof StatusError && reasons.includes(error.reason);
}

/** For `.catch()`: turns failures with these reasons into undefined. */
export function ignore(...reasons: StatusReason[]): (error: unknown) => undefined {
  return (error) => {
    if (hasReason(error, ...reasons)) return undefined;
    throw error;
  };
}
