import { Radio } from "@patternfly/react-core";
import { useState } from "react";
import type { TagSummary } from "#features/console/schemas";
import { deleteTag, moveTag, readHolds, readImages, readTags, restore } from "../api/streams.ts";
import { useQuery } from "../api/use-query.ts";
import { readStreamWorkloads } from "../api/workloads.ts";
import { commitOfImage, headlineOf } from "../model/builds.ts";
import { effectsOf } from "../model/promotion.ts";
import { formatStream, type StreamImage, type StreamName, shortHex } from "../model/references.ts";
import { Confirm, Effects, Field } from "../parts/dialog.tsx";
import { Holders } from "../parts/holders.tsx";
import { Loaded } from "../parts/states.tsx";

/** Who follows a tag, and what it points at now. */
function useFollowers(stream: StreamName, tag: string) {
  return useQuery([formatStream(stream), tag], async (api) => {
    const [{ workloads, isPartial }, { tags }] = await Promise.all([
      readStreamWorkloads(api, stream),
      readTags(api, stream, { names: [tag] }),
    ]);
    const unseen = isPartial ? ["Something that you may not see uses this stream, and may follow the tag."] : [];
    return {
      effects: [...effectsOf(stream, tag, workloads), ...unseen],
      current: tags.find(({ deleted }) => !deleted),
    };
  });
}

function Move({ query, tag, digest }: { query: ReturnType<typeof useFollowers>; tag: string; digest: string }) {
  return (
    <Loaded query={query}>
      {({ effects, current }) => (
        <>
          <p>
            The tag <strong>{tag}</strong>{" "}
            {current?.digest ? (
              <>
                moves from <code>{shortHex(current.digest)}</code> to
              </>
            ) : (
              "will point at"
            )}{" "}
            <code>{shortHex(digest)}</code>.
          </p>
          <Effects of={effects} none="No workload follows this tag." />
        </>
      )}
    </Loaded>
  );
}

function mover(stream: StreamName, tag: string, digest: string) {
  return () => moveTag(stream, tag, digest).then(() => `${stream.stream}:${tag} now points at ${shortHex(digest)}`);
}

export function Promote({ stream, digest, from, to }: StreamImage & { from: string; to: string }) {
  const query = useFollowers(stream, to);
  return (
    <Confirm
      title={`Promote ${from} to ${to}?`}
      verb="Promote"
      isReady={Boolean(query.data)}
      act={mover(stream, to, digest)}
    >
      <Move query={query} tag={to} digest={digest} />
    </Confirm>
  );
}

export function RollBack({ stream, tag, earlier }: { stream: StreamName; tag: string; earlier: string[] }) {
  const [digest = "", setDigest] = useState(earlier[0]);
  const query = useFollowers(stream, tag);
  const { data: images } = useQuery([earlier], (api) => readImages(api, stream, earlier));
  return (
    <Confirm
      title={`Roll back ${tag}?`}
      verb="Roll back"
      isDanger
      isReady={Boolean(query.data)}
      act={mover(stream, tag, digest)}
    >
      <div role="radiogroup" aria-label="Earlier images" className="stack tight">
        {earlier.map((one) => (
          <Radio
            key={one}
            id={`earlier-${one}`}
            name="earlier"
            isChecked={one === digest}
            onChange={() => setDigest(one)}
            label={
              <>
                <code>{shortHex(one)}</code> {headlineOf(commitOfImage(images?.get(one)))}
              </>
            }
          />
        ))}
      </div>
      <Move query={query} tag={tag} digest={digest} />
    </Confirm>
  );
}

export function Tag({ stream, digest }: StreamImage) {
  const [tag, setTag] = useState("");
  const query = useFollowers(stream, tag);
  return (
    <Confirm
      title={`Tag ${shortHex(digest)}`}
      verb="Tag"
      isReady={Boolean(tag && query.data)}
      act={mover(stream, tag, digest)}
    >
      <Field label="Tag" value={tag} onValue={(text) => setTag(text.trim())} autoFocus />
      {tag && <Move query={query} tag={tag} digest={digest} />}
    </Confirm>
  );
}

export function DeleteTag({ stream, tag }: { stream: StreamName; tag: TagSummary }) {
  const { name, digest } = tag;
  const reference = `${formatStream(stream)}:${name}`;
  const users = useQuery([reference], async (api) => (digest ? readHolds(api, reference) : []));
  return (
    <Confirm
      title={`Delete the tag ${name}?`}
      verb="Delete"
      isDanger
      isReady={Boolean(users.data)}
      act={() => deleteTag(stream, tag).then(() => `Deleted ${reference}`)}
    >
      <p>
        {digest && (
          <>
            It points at <code>{shortHex(digest)}</code>.{" "}
          </>
        )}
        The tag goes, with its list of earlier images. You can restore it for as long as its image is in the registry or
        its trash.
      </p>
      <Loaded query={users}>
        {(holds) => (
          <div>
            {holds.length > 0 && (
              <p>
                <strong>Its image is in use.</strong> These can still pull it afterwards:
              </p>
            )}
            <Holders holds={holds} empty={<p>Nothing uses its image.</p>} />
          </div>
        )}
      </Loaded>
    </Confirm>
  );
}

export function RestoreTag({ stream, tag: { name, digest = "", source } }: { stream: StreamName; tag: TagSummary }) {
  const query = useFollowers(stream, name);
  const reference = `${formatStream(stream)}:${name}`;
  return (
    <Confirm
      title={`Restore the tag ${name}?`}
      verb="Restore"
      act={() => restore(reference).then(() => `Restored ${reference}`)}
    >
      {digest ? <Move query={query} tag={name} digest={digest} /> : <p>It will refer to {source} again.</p>}
    </Confirm>
  );
}
