import { describe, expect, test } from "vitest";
import { digestOf } from "#core/images/digest";
import { image, index, signatureTag } from "#core/images/testing/content";
import { rowsOf } from "#operations/backup/testing/helpers";
import { ImageStreamTags } from "#services/streams/schemas";
import { digestsIn, useTeams } from "./testing/team.ts";

// Known ways in which registries have lost images. Each test empties the trash before it pulls, since a pull would
// otherwise restore what was wrongly pruned.

const newTeam = useTeams();

describe("deleting one tag removes others", () => {
  test.each(["registry", "API"])("a tag that shares its image outlives a deletion through the %s", async (door) => {
    const team = await newTeam();
    const unused = await team.push(image([`old ${door}`]), "dev");
    const shared = await team.push(image([`shared ${door}`]), "dev");
    await team.push(shared, "prod");

    if (door === "registry") expect(await team.delete("manifests/dev")).toBe(202);
    else await team.server.kube.delete(ImageStreamTags, { namespace: team.project, name: "app:dev" });

    expect(await team.collect()).toEqual([unused.digest]);
    expect(await team.tags()).toEqual(["prod"]);
    expect([await team.pull("prod"), await team.pull("dev"), await team.pull(unused)]).toEqual([
      shared.digest,
      undefined,
      undefined,
    ]);
  });
});

describe("children of a multi-arch index", () => {
  test("stay with a tagged or a held index, and go with any other", async () => {
    const team = await newTeam();
    const [amd64, arm64, attestation, s390x, oldArm64] = ["amd64", "arm64", "attestation", "s390x", "old arm64"].map(
      (text) => image([text]),
    );
    const old = await team.push(index([amd64, oldArm64]), "v1");
    const tagged = await team.push(index([amd64, arm64, attestation]), "v1");
    const held = await team.push(index([index([s390x])]));
    await team.hold(held);

    expect(await team.collect()).toEqual(digestsIn([old, oldArm64]));
    for (const kept of [tagged, amd64, arm64, attestation, held, s390x])
      expect(await team.pull(kept)).toBe(kept.digest);
    expect([await team.pull(old), await team.pull(oldArm64)]).toEqual([undefined, undefined]);
  });
});

describe("referrers and signatures", () => {
  async function signedImage(name) {
    const team = await newTeam();
    const app = await team.push(image([name]), "v1");
    const sbom = await team.push(image([`sbom of ${name}`], { subject: app }));
    const signature = await team.push(image([`signature of ${name}`]), signatureTag(app));
    return { team, app, sbom, signature };
  }

  test("survive while their image does, and go when it goes", async () => {
    const { team, app, sbom, signature } = await signedImage("signed");
    const unused = await team.push(image(["unsigned"]));
    expect(await team.collect()).toEqual([unused.digest]);
    expect([await team.pull(sbom), await team.pull(signatureTag(app))]).toEqual([sbom.digest, signature.digest]);

    const release = await team.hold(app);
    await team.delete("manifests/v1");
    expect(await team.collect()).toEqual([]);
    const referrers = await (await team.server.fetch(`/v2/${team.repository}/referrers/${app.digest}`)).json();
    expect(digestsIn(referrers.manifests)).toEqual([sbom.digest]);

    await release();
    expect(await team.collect()).toEqual(digestsIn([app, sbom, signature]));
    expect([await team.pull(sbom), await team.pull(signature), await team.tags()]).toEqual([undefined, undefined, []]);
  });

  test("stay in the trash for an image that was held after its prune, and come back with it", async () => {
    const { team, app, sbom, signature } = await signedImage("held late");
    await team.delete("manifests/v1");
    expect(digestsIn((await team.prune()).pruned)).toEqual(digestsIn([app, sbom, signature]));
    await team.hold(app);
    expect((await team.emptyTrash()).pruned).toEqual([]);

    expect(await team.pull(app)).toBe(app.digest);
    expect(await team.isLive(sbom)).toBe(true);
    expect(await team.pull(signatureTag(app))).toBe(signature.digest);
  });

  test("the signature of an image in another repository is an ordinary tag", async () => {
    const { team, app } = await signedImage("signed elsewhere");
    const apart = team.inStream("signatures");
    const signature = await apart.push(image(["kept apart"]), signatureTag(app));
    expect(await team.collect()).toEqual([]);
    expect(await apart.pull(signatureTag(app))).toBe(signature.digest);
  });
});

describe("shared layers, unknown media types", () => {
  test("a doomed image takes only the layers that nothing else names", async () => {
    const team = await newTeam();
    const other = await newTeam();
    const doomed = await team.push(image(["of the image", "of the artifact", "of another project", "its own"]));
    const kept = await team.push(image(["of the image", "more"]), "image");
    const artifact = await team.push(image(["of the artifact"], { blobType: "application/x-unheard-of" }), "artifact");
    const foreign = await other.push(image(["of another project"]), "v1");

    expect(await team.collect()).toEqual([doomed.digest]);
    expect(await team.isOnDisk("its own")).toBe(false);
    expect([await team.pull("image"), await team.pull("artifact"), await other.pull("v1")]).toEqual(
      [kept, artifact, foreign].map(({ digest }) => digest),
    );
  });
});

describe("collection races a push", () => {
  test("blobs that were uploaded, found by HEAD or mounted wait for their manifest", async () => {
    const team = await newTeam();
    const source = team.inStream("source");
    const doomed = [await team.push(image(["found by HEAD", "doomed"])), await source.push(image(["mounted"]))];
    const mount = `/v2/${team.repository}/blobs/uploads/?mount=${digestOf("mounted")}&from=${source.repository}`;
    expect((await team.server.fetch(mount, { method: "POST" })).status).toBe(201);
    const pushed = image(["found by HEAD", "mounted", "uploaded"]);
    expect(await team.upload(pushed)).toBe(2);

    expect(await team.collect()).toEqual(digestsIn(doomed));
    expect(await team.isOnDisk("doomed")).toBe(false);
    await team.putManifest(pushed, "v1");
    await team.collect();
    expect(await team.pull("v1")).toBe(pushed.digest);
  });

  test("an index brings back the children that were pruned while it was on its way", async () => {
    const team = await newTeam();
    const [child, unused] = [await team.push(image(["early child"])), await team.push(image(["never named"]))];
    await team.prune();
    await team.putManifest(index([child]), "v1");
    expect(await team.collect()).toEqual([unused.digest]);
    expect(await team.pull("v1")).toBe(index([child]).digest);
  });

  test("pushes and pulls go on through one collection after another", async () => {
    const team = await newTeam();
    await team.push(image(["racing base", "first"]), "v1");
    let pushing = true;
    const collecting = (async () => {
      const gone = [];
      while (pushing) gone.push(...(await team.collect()));
      return [...gone, ...(await team.collect())];
    })();
    try {
      for (let round = 0; round < 6; round++) {
        const pushed = await team.push(image(["racing base", `version ${round % 3}`]), "v1");
        expect(await team.pull("v1")).toBe(pushed.digest);
      }
    } finally {
      pushing = false;
    }
    expect((await collecting).length).toBeGreaterThanOrEqual(3);
    expect(await team.pull("v1")).toBe(image(["racing base", "version 2"]).digest);
  });
});

describe("stale cache after delete", () => {
  test("an image that was deleted and collected must be sent again, and then pulls", async () => {
    const team = await newTeam();
    const app = await team.push(image(["cached", "layers"]), "v1");
    expect([await team.pull("v1"), await team.pull(app)]).toEqual([app.digest, app.digest]);

    expect(await team.delete(`manifests/${app.digest}`)).toBe(202);
    expect(await team.collect()).toEqual([app.digest]);
    expect([await team.pull("v1"), await team.pull(app), await team.isOnDisk("cached")]).toEqual([
      undefined,
      undefined,
      false,
    ]);
    await expect(team.putManifest(app, "v1")).rejects.toThrow("is not in");

    expect(await team.upload(app)).toBe(app.blobs.length);
    await team.putManifest(app, "v1");
    await team.collect();
    expect(await team.pull("v1")).toBe(app.digest);
  });
});

// src/core/images/prune.test.ts crashes a prune at each of its steps, and e2e/no-cluster/prune-alone.test.ts
// kills a real one.
describe("a dry run that deletes", () => {
  test("dry runs leave every blob and row of the store as it was, and foretell the real ones", async () => {
    const team = await newTeam();
    const [first, second, kept] = ["first", "second", "third"].map((text) => image(["dry base", `dry ${text}`]));
    await team.push(first, "v1");
    await team.push(second, "v1");
    await team.prune();
    await team.push(kept, "v1");

    const contents = async () => ({
      blobs: [...(await team.files("blobs"))].map(([path, bytes]) => [path, digestOf(bytes)]),
      // The audit log records dry runs too.
      rows: { ...(await rowsOf(team.server.data)), audit_events: [] },
    });
    const before = await contents();
    expect([before.blobs, before.rows.images]).not.toContainEqual([]);
    const [images, trash] = [await team.prune({ confirm: false }), await team.emptyTrash({ confirm: false })];
    expect(await contents()).toEqual(before);

    expect(await team.emptyTrash()).toMatchObject({ ...trash, dryRun: false });
    expect(await team.prune()).toEqual({ ...images, dryRun: false });
    expect([digestsIn(trash.pruned), await team.collect()]).toEqual([[first.digest], [second.digest]]);
    expect(await team.pull("v1")).toBe(kept.digest);
  });
});
