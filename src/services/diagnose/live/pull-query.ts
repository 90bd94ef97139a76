import type { Secret } from "kubernetes-types/core/v1.js";
import type { ImageReference } from "#core/images/reference";
import type { Cause } from "../finding.ts";

/** A pull that failed on a node, to be repeated against the registry. */
export interface PullQuery {
  image: ImageReference;
  /** The pod's pull secrets. Undefined if the caller may not read them, or the pod is gone. */
  secrets: Secret[] | undefined;
  /** The node's platform, such as `linux/amd64`, if it is known. */
  platform: string | undefined;
  /** Whether the node may have got as far as an answer from the registry. */
  reachedByNode: boolean;
}

/** What became of the pod's credentials for this repository. */
export type LoginResult =
  /** It has none. */
  | "none"
  /** They could not be read. */
  | "unread"
  /** The connection could not be verified. */
  | "withheld"
  | "accepted"
  | "refused";

/** What a registry says about an image now. */
export interface PullQueryReply {
  /** Where the query was sent from. Absent for Berth's own registry, whose store is read directly. */
  askedFrom?: string;
  login: LoginResult;
  /** Absent if the registry serves the image. */
  fault?: { cause: Cause; summary: string };
  /** The repository's tags, if the image is not among them. */
  tags?: string[];
  /** Who removed the image, and when. */
  history?: string[];
  /** The command that restores the image. */
  restore?: string;
}

export type PullQueryResult = PullQueryReply | { notAsked: string };

/** Asks an image's registry about a failed pull. A registry's error is a result, not a rejection. */
export type QueryRegistry = (query: PullQuery, signal: AbortSignal) => Promise<PullQueryResult>;
