import { Failure } from "#core/support/errors";

/** This machine cannot run a local cluster. It is thrown before anything is changed, and says what to do. */
export class ClusterUnavailable extends Failure {
  override name = "ClusterUnavailable";
}
