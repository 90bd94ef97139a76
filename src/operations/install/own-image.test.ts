import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { VERSION } from "#core/support/version";
import { caFile } from "#runtime/config/access";
import { parseConfig } from "#runtime/config/config";
import { imageOf, TestServer } from "#server/testing/test-server";
import { pushOwnImage } from "./own-image.ts";

test("it is pushed with the configuration's login, else a stored one, and by default under Berth's version", async () => {
  const server = await TestServer.start();
  onTestFinished(() => server.destroy());
  const [image, repository] = [await imageOf("berth"), `${await server.newProject()}/berth`];
  const push = (tag, credentials?) => {
    const registries = { [server.host]: { ca: caFile(server.data), credentials } };
    return pushOwnImage(
      image,
      `${server.host}/${repository}${tag}`,
      parseConfig(JSON.stringify({ registries }), "berth.yaml"),
    );
  };
  const logins = join(server.data.root, "auth.json");
  vi.stubEnv("REGISTRY_AUTH_FILE", logins);
  onTestFinished(() => void vi.unstubAllEnvs());

  await expect(push(":anonymous")).rejects.toThrow();
  await push(":configured", { username: "admin", password: server.token });
  await writeFile(logins, JSON.stringify({ auths: { [server.host]: { auth: btoa(`admin:${server.token}`) } } }));
  await push("");
  expect(await server.registry.listTags(repository)).toEqual([VERSION, "configured"]);
});
