import { streamTable } from "#core/images/streams";
import { keyOf, type ObjectKey } from "#core/kinds/objects";
import { identityOnly } from "#core/kube/informer";
import { MultiIndex } from "#core/kube/multi-index";
import { type Watch, watch } from "./controller.ts";
import type { LeaderContext } from "./leader.ts";

/** Queues an object again when an image stream changes whose tags it follows. */
export interface StreamFollowers {
  watch: Watch;
  /** Replaces an object's streams. Call it before reading their tags, so that no change falls in between. */
  follow(key: ObjectKey, streams: ObjectKey[]): void;
}

export function streamFollowers(context: LeaderContext): StreamFollowers {
  const byStream = new MultiIndex<ObjectKey>();
  return {
    watch: watch(context.informer(streamTable, identityOnly), (stream) => byStream.under(keyOf(stream))),
    follow: (key, streams) => byStream.file(key, key, streams),
  };
}
