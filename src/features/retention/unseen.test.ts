import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { formatKubeconfig } from "#core/kube/kubeconfig";
import { messageOf } from "#core/support/errors";
import { grant } from "#features/users/client";
import { TestServer } from "#server/testing/test-server";
import { ListingServer } from "#services/holds/testing/listing-server";
import { ImageChecks } from "./check/schemas.ts";
import { ask } from "./client.ts";
import { HoldReviews } from "./holds/schemas.ts";
import { ImagePrunes, TrashPrunes } from "./schemas.ts";

test("everyone learns that something is unseen, and only a reader of the whole cluster learns what", async () => {
  const [east, folder] = [await ListingServer.start(), await mkdtemp(join(tmpdir(), "berth-blind-"))];
  east.fault = () => 403;
  const kubeconfig = join(folder, "kubeconfig");
  await writeFile(kubeconfig, formatKubeconfig({ server: east.url }));
  const server = await TestServer.start({ config: JSON.stringify({ clusters: [{ name: "east", kubeconfig }] }) });
  onTestFinished(async () => {
    await Promise.all([server.destroy(), rm(folder, { recursive: true })]);
    east.close();
  });
  const [namespace, owner, pruner] = [await server.newProject(), await server.newUser(), await server.newUser()];
  await grant(server.kube, { kind: "User", name: owner.name, role: "admin", project: namespace });
  await grant(server.kube, { kind: "User", name: pruner.name, role: "image-pruner" });
  const digest = await server.push(`${namespace}/app`, "layer");

  async function toldTo({ kube, token }) {
    const deletion = { method: "DELETE", headers: { authorization: `Bearer ${token}` } };
    return [
      (await ask(kube, HoldReviews, { namespace, refresh: true })).unseen,
      await ask(kube, ImagePrunes, { namespace }).catch(messageOf),
      await ask(kube, TrashPrunes, { namespace }).catch(messageOf),
      await ask(kube, ImageChecks, { namespace }).catch(messageOf),
      await (await server.fetch(`/v2/${namespace}/app/manifests/${digest}`, deletion)).text(),
    ];
  }
  for (const message of await toldTo(owner)) {
    expect(message).toContain("part of what could hold images cannot be seen");
    expect(message).not.toMatch(/east|127\.0\.0\.1/);
  }
  for (const message of await toldTo(server)) expect(message).toContain("cluster east: cannot see the cluster");
  await expect(ask(pruner.kube, ImagePrunes, {})).rejects.toThrow("cluster east: cannot see the cluster");
});
