import type { Secret } from "kubernetes-types/core/v1.js";
import type { ImageReference } from "#core/images/reference";
import type { Cause } from "../finding.ts";

/** A pull that failed on a node, to be put to the registry. */
export interface Question {
  image: ImageReference;
  /** The pod's pull secrets. Undefined if the one who asks may not read them, or the pod is gone. */
  secrets: Secret[] | undefined;
  /** The node's, such as `linux/amd64`, if it is known. */
  platform: string | undefined;
  /** Whether the node may have got as far as an answer from the registry. */
  reachedByNode: boolean;
}

/** What became of the pod's credentials for this repository. */
export type Login =
  /** It has none. */
  | "none"
  /** They could not be read. */
  | "unread"
  /** The connection could not be verified. */
  | "withheld"
  | "accepted"
  | "refused";

export interface Reply {
  /** Where the registry was asked from, unless it is Berth's own and was simply looked into. */
  askedFrom?: string;
  login: Login;
  /** Absent if the registry serves the image. */
  fault?: { cause: Cause; summary: string };
  /** The repository's, if the image is not among them. */
  tags?: string[];
  /** Who removed it, and when. */
  history?: string[];
  /** The command that brings it back. */
  restore?: string;
}

export type Answer = Reply | { notAsked: string };

export type AskRegistry = (question: Question, signal: AbortSignal) => Promise<Answer>;
