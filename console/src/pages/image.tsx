import { Alert, Label } from "@patternfly/react-core";
import { pathOf } from "#core/kinds/objects";
import { formatBytes } from "#core/support/amounts";
import { sh } from "#core/support/shell";
import type { ImageSummary } from "#features/console/schemas";
import type { ImageStreamImage } from "#services/streams/schemas";
import { Hold, Release } from "../actions/holds.tsx";
import { RestoreImage } from "../actions/restore.tsx";
import { Tag } from "../actions/tags.tsx";
import { ApiError } from "../api/http.ts";
import { ImageHolds, ImageStreamImages } from "../api/kinds.ts";
import type { ApiReader } from "../api/kube.ts";
import { useSession } from "../api/session.ts";
import { HOLDS_EVERY_MS, readHolds, readImages } from "../api/streams.ts";
import { useQuery } from "../api/use-query.ts";
import { commitOfImage } from "../model/builds.ts";
import { formatStream, type StreamImage, type StreamName, shortHex } from "../model/references.ts";
import { Opens } from "../parts/dialog.tsx";
import { Facts, Frame, Panel } from "../parts/frame.tsx";
import { History } from "../parts/history.tsx";
import { Holders } from "../parts/holders.tsx";
import { Listing } from "../parts/listing.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { streamBreadcrumbs } from "../parts/stream-frame.tsx";
import { Ago, Command, CommitLine, DigestLink } from "../parts/text.tsx";
import { streamPath } from "../paths.ts";

export function ImagePage({ stream, digest }: StreamImage) {
  const name = formatStream(stream);
  const query = useQuery(
    [name, digest],
    async (api) => {
      const image = (await readImages(api, stream, [digest])).get(digest);
      if (!image) throw new ApiError(404, `neither ${name} nor its trash has this image`);
      return image;
    },
    // A prune need not change the stream.
    { every: HOLDS_EVERY_MS },
  );
  const actions = query.data?.state === "live" && (
    <>
      <Opens size="default" dialog={<Tag stream={stream} digest={digest} />}>
        Tag
      </Opens>
      <Opens size="default" dialog={<Hold stream={stream} digest={digest} />}>
        Hold
      </Opens>
    </>
  );
  return (
    <Frame
      title={`${stream.stream}@${shortHex(digest)}`}
      above={[...streamBreadcrumbs(stream), [stream.stream, streamPath(stream)]]}
      actions={actions}
    >
      <Loaded query={query}>
        {(image) => (
          <>
            {image.state !== "live" && (
              <Alert
                variant="warning"
                isInline
                component="p"
                title={`This image was ${image.state}, and is in the trash.`}
              >
                <Opens dialog={<RestoreImage stream={stream} digest={digest} />}>Restore</Opens>
              </Alert>
            )}
            <Summary stream={stream} image={image} />
            <HeldBy stream={stream} digest={digest} />
            <div className="columns">
              {image.state === "live" && <Contents stream={stream} digest={digest} />}
              <Attachments stream={stream} image={image} />
            </div>
            <Panel title="History">
              <History stream={stream} suffix={`@${digest}`} />
            </Panel>
          </>
        )}
      </Loaded>
    </Frame>
  );
}

function Summary({ stream, image }: { stream: StreamName; image: ImageSummary }) {
  const { registry } = useSession();
  const commit = commitOfImage(image);
  return (
    <Panel title="Image">
      <Facts
        of={{
          Tags:
            image.tags.length > 0 ? (
              <span className="row">
                {image.tags.map((tag) => (
                  <Label key={tag} color="blue">
                    {tag}
                  </Label>
                ))}
              </span>
            ) : (
              "None"
            ),
          Platforms: image.platforms.join(", "),
          Size: formatBytes(image.bytes),
          "Last pushed or tagged": <Ago time={image.storedAt} />,
          Commit: commit && <CommitLine commit={commit} />,
          Author: commit?.author,
          Build: image.labels["io.openshift.build.name"],
        }}
      />
      <Command>{sh`podman pull ${`${registry}/${formatStream(stream)}@${image.digest}`}`}</Command>
    </Panel>
  );
}

function HeldBy({ stream, digest }: StreamImage) {
  const reference = `${formatStream(stream)}@${digest}`;
  const load = (api: ApiReader) => {
    api.dependOn(ImageHolds, { namespace: stream.project });
    return readHolds(api, reference);
  };
  const query = useQuery([reference], load, { every: HOLDS_EVERY_MS });
  return (
    <Panel title="Who holds it">
      <Loaded query={query}>
        {(holds) => (
          <Holders
            holds={holds}
            action={({ holder }) =>
              holder.kind === ImageHolds.kind && (
                <Opens variant="link" isDanger dialog={<Release {...holder} />}>
                  Release
                </Opens>
              )
            }
            empty={
              <Empty title="Nothing holds this image" command={sh`berth holds add ${reference} --reason TEXT`}>
                Only a tag, a tag's history or its age keeps it from a prune.
              </Empty>
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}

/** An index has platforms, and any other image layers. */
function Contents({ stream, digest }: StreamImage) {
  const path = pathOf(ImageStreamImages, { namespace: stream.project, name: `${stream.stream}@${digest}` });
  const query = useQuery([path], (api) => api.read<ImageStreamImage>(path));
  return (
    <Panel title={query.data?.image?.dockerImageManifests ? "Platforms" : "Layers"}>
      <Loaded query={query}>
        {({ image }) =>
          image?.dockerImageManifests ? (
            <Listing
              label="Platforms"
              items={image.dockerImageManifests}
              columns={{
                Platform: ({ os, architecture, variant }) => [os, architecture, variant].filter(Boolean).join("/"),
                Image: (child) => <DigestLink stream={stream} digest={child.digest} />,
              }}
            />
          ) : (
            <Listing
              label="Layers"
              items={image?.dockerImageLayers ?? []}
              empty={<Empty title="It has no layers" />}
              columns={{
                Layer: ({ name }) => (
                  <span className="mono" title={name}>
                    {shortHex(name)}
                  </span>
                ),
                Size: ({ size }) => formatBytes(size),
                Type: ({ mediaType }) => mediaType.split(".").at(-1),
              }}
            />
          )
        }
      </Loaded>
    </Panel>
  );
}

function Attachments({ stream, image }: { stream: StreamName; image: ImageSummary }) {
  const { registry } = useSession();
  const sign = sh`cosign sign --key cosign.key ${`${registry}/${formatStream(stream)}@${image.digest}`}`;
  return (
    <Panel title="Signatures and attachments">
      <Listing
        label="Signatures and attachments"
        items={image.attachments}
        empty={<Empty title="It is not signed" command={sign} />}
        columns={{
          Kind: ({ artifactType, tag }) => artifactType ?? `tag ${tag?.replace(/-[a-f0-9]{64}/, "-…")}`,
          Manifest: ({ digest }) => <DigestLink stream={stream} digest={digest} />,
        }}
      />
      {image.attachments.length > 0 && (
        <p className="subtle small">Berth keeps these with the image, and does not verify them.</p>
      )}
    </Panel>
  );
}
