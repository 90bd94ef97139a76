/** A program that the supervisor keeps running. */
export interface PartSpec {
  readonly name: string;
  readonly command: readonly string[];
  readonly cwd?: string;
  /** Added to the supervisor's own environment, which is nearly empty. */
  readonly env?: Readonly<Record<string, string>>;
  /** What the part receives as descriptors 3 and up: one of the supervisor's, or a new listening socket. */
  readonly descriptors?: readonly (number | TcpAddress)[];
  /** How long it has between SIGTERM and SIGKILL. */
  readonly stopTimeoutMs?: number;
  /** Its standard output is Kubernetes' audit events, which must not reach its log. */
  readonly printsAuditEvents?: boolean;
}

/** An address to listen on or connect to, in the network namespace of the process that uses it. */
export interface TcpAddress {
  readonly host: string;
  readonly port: number;
}

/** What the supervisor knows of a part's process. It does not say whether the part is healthy. */
export interface PartState {
  readonly name: string;
  /** In the supervisor's PID namespace; absent while the part waits to be restarted. */
  readonly pid?: number;
  readonly restarts: number;
  /** How many times in a row it has ended soon after starting. */
  readonly quickExits: number;
  readonly lastExit?: string;
}

/** Parts start in the order given, and stop in the reverse of the order in which they started. */
export type SupervisorRequest =
  | { verb: "start"; parts: readonly PartSpec[] }
  | { verb: "stop"; names: readonly string[] }
  | { verb: "list" }
  | { verb: "shutdown" };

export type SupervisorResponse = { parts: PartState[] } | { error: string };

/** The supervisor's one argument, as JSON. */
export interface SupervisorOptions {
  readonly socket: string;
  readonly logs: string;
  /** Inherited listening sockets, and where their connections go. */
  readonly relays: readonly { descriptor: number; to: TcpAddress }[];
}
