import { Alert, Button, SearchInput } from "@patternfly/react-core";
import type { ReactNode } from "react";
import { Link, useSearchParams } from "wouter";
import { count, formatBytes } from "#core/support/amounts";
import { groupBy } from "#core/support/collections";
import type { TagSummary } from "#features/console/schemas";
import { RestoreStream } from "../actions/restore.tsx";
import { DeleteTag, RestoreTag, Tag } from "../actions/tags.tsx";
import { useSession } from "../api/session.ts";
import { HOLDS_EVERY_MS, readHolds, readImages, readTags } from "../api/streams.ts";
import { useQuery } from "../api/use-query.ts";
import { formatStream, type StreamName } from "../model/references.ts";
import { Opens } from "../parts/dialog.tsx";
import { Listing } from "../parts/listing.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { pushCommand, StreamFrame } from "../parts/stream-frame.tsx";
import { Ago, DigestLink } from "../parts/text.tsx";
import { imagePath, streamPath } from "../paths.ts";

const PAGE_SIZE = 25;

/** A page of a stream's tags, or of those that are deleted. */
export function StreamPage({ stream, deleted = false }: { stream: StreamName; deleted?: boolean }) {
  const { registry } = useSession();
  const [search, setSearch] = useSearchParams();
  const [contains, after] = [search.get("contains") ?? "", search.get("after") ?? ""];
  const name = formatStream(stream);
  const query = useQuery([name, deleted, contains, after], (api) =>
    readTags(api, stream, { deleted, contains, after, limit: PAGE_SIZE }),
  );
  const filter = (text: string) => setSearch(text ? { contains: text.slice(0, 128) } : {}, { replace: true });
  const turnTo = (last: string) => setSearch({ ...(contains && { contains }), ...(last && { after: last }) });
  const empty =
    contains || after ? (
      <Empty title="No tag matches" />
    ) : deleted ? (
      <Empty title="No tag is deleted">A deleted tag shows here, and can be restored.</Empty>
    ) : (
      <Empty title="This stream has no tags" command={pushCommand(registry, name)} />
    );

  return (
    <StreamFrame stream={stream} tab={deleted ? "Deleted tags" : "Tags"}>
      <SearchInput
        className="filter"
        aria-label="Filter tags"
        placeholder="Filter tags"
        value={contains}
        onChange={(_, text) => filter(text)}
        onClear={() => filter("")}
      />
      <Loaded query={query}>
        {({ tags, more, streamDeleted }) => (
          <>
            {streamDeleted && (
              <Alert
                variant="warning"
                isInline
                component="p"
                title="This stream is deleted. What uses its images can still pull them."
              >
                <Opens dialog={<RestoreStream repository={name} />}>Restore the stream</Opens>
              </Alert>
            )}
            <TagList stream={stream} tags={tags} deleted={deleted} empty={empty} />
            {(more || after) && (
              <div className="row">
                <Button variant="secondary" size="sm" isDisabled={!after} onClick={() => turnTo("")}>
                  First page
                </Button>
                <Button
                  variant="secondary"
                  size="sm"
                  isDisabled={!more}
                  onClick={() => turnTo(tags.at(-1)?.name ?? "")}
                >
                  Next page
                </Button>
              </div>
            )}
          </>
        )}
      </Loaded>
    </StreamFrame>
  );
}

interface TagListProps {
  stream: StreamName;
  tags: TagSummary[];
  deleted: boolean;
  empty: ReactNode;
}

function TagList({ stream, tags, deleted, empty }: TagListProps) {
  const digests = tags.map(({ digest }) => digest);
  const { data: images } = useQuery([digests], (api) => readImages(api, stream, digests));
  const { data: holds } = useQuery(
    [formatStream(stream)],
    async (api) => groupBy(await readHolds(api, formatStream(stream)), ({ digest }) => digest),
    { every: HOLDS_EVERY_MS },
  );
  return (
    <Listing
      label={deleted ? "Deleted tags" : "Tags"}
      items={tags}
      keyOf={({ name }) => name}
      empty={empty}
      columns={{
        Tag: ({ name }) => (
          <Link href={`${streamPath(stream, "history")}?tag=${encodeURIComponent(name)}`}>
            <strong>{name}</strong>
          </Link>
        ),
        Image: ({ digest, source }) => (digest ? <DigestLink stream={stream} digest={digest} /> : source),
        Platforms: ({ digest = "" }) => images?.get(digest)?.platforms.join(", "),
        Size: ({ digest = "" }) => images?.has(digest) && formatBytes(images.get(digest)?.bytes ?? 0),
        "Held by": ({ digest = "" }) =>
          holds?.has(digest) ? (
            <Link href={imagePath(stream, digest)}>{count(holds.get(digest)?.length ?? 0, "holder")}</Link>
          ) : (
            holds && <span className="subtle">nothing</span>
          ),
        [deleted ? "Deleted" : "Moved"]: ({ time, user }) => (
          <>
            <Ago time={time} /> <span className="subtle">by</span> {user}
          </>
        ),
        Actions: (tag) =>
          deleted ? (
            <Opens dialog={<RestoreTag stream={stream} tag={tag} />}>Restore</Opens>
          ) : (
            <>
              {tag.digest && (
                <Opens variant="link" dialog={<Tag stream={stream} digest={tag.digest} />}>
                  Tag
                </Opens>
              )}
              <Opens variant="link" isDanger dialog={<DeleteTag stream={stream} tag={tag} />}>
                Delete
              </Opens>
            </>
          ),
      }}
    />
  );
}
