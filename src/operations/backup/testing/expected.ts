/** What a fixture's store held when it was made. Fixtures are never made again, so a field that is added is optional. */
export interface Expected {
  project: string;
  /** A token of the user alice. */
  userToken: string;
  /** The digest of each `stream:tag`. */
  tags: Record<string, string>;
  /** In the stream `app`: an image that was declared held, a referrer of it, and one in the trash. */
  held: string;
  signature: string;
  pruned: string;
  /** What `deleted:v1` was when its stream was deleted. */
  deleted: string;
  /** How many objects there are of each resource. */
  objects: Record<string, number>;
}
