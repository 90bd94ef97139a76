import { MediaType, parseManifest } from "#core/images/manifest";
import { sendJson } from "#core/support/http";
import { pushImage } from "#operations/platform/image";
import { RegistryClient } from "#runtime/registry-client/client";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { imageOf } from "#server/testing/test-server";

export const PASSWORD = "right-password";

const STATUSES: Record<string, [number, string]> = {
  absent: [404, "NAME_UNKNOWN"],
  throttled: [429, "TOOMANYREQUESTS"],
  failing: [500, "UNKNOWN"],
};

/**
 * A registry in which each repository of `team` is wrong as its name says. `team/app` is sound and has the tags v1.0.0
 * and v1.1.0; the others have v1. `passwords` are those that Berth has sent to it.
 */
export async function startBrokenRegistry(): Promise<{ registry: MockRegistry; passwords: string[] }> {
  const registry = await MockRegistry.start();
  const client = new RegistryClient(registry.host, { insecure: true });
  async function push(name: string, tag = "v1") {
    const image = await imageOf(`${name} ${tag} at ${registry.port}`);
    await pushImage(client, `team/${name}`, tag, image);
    return { ...image, layerPath: `/v2/team/${name}/blobs/${parseManifest(image.manifest).layers[0]?.digest}` };
  }
  await Promise.all([push("app", "v1.0.0"), push("app", "v1.1.0"), push("private")]);
  registry.content.delete((await push("holed")).layerPath);
  const { layerPath } = await push("corrupt");
  registry.content.set(layerPath, Buffer.alloc(registry.content.get(layerPath)?.length ?? 0));
  const { digest, manifest } = await push("mainframe");
  const platform = { os: "linux", architecture: "s390x" };
  const manifests = [{ mediaType: MediaType.ociManifest, digest, size: manifest.length, platform }];
  const index = JSON.stringify({ schemaVersion: 2, mediaType: MediaType.ociIndex, manifests });
  await client.putManifest("team/mainframe", "v1", MediaType.ociIndex, Buffer.from(index));
  await client.close();

  const passwords: string[] = [];
  registry.intercept = ({ url = "", headers }, response) => {
    const name = url.split("/")[3] ?? "";
    const password = atob(headers.authorization?.replace("Basic ", "") ?? "").split(":")[1];
    if (password && headers["user-agent"] === "berth") passwords.push(password);
    const [status, code] = STATUSES[name] ?? [];
    if (status) sendJson(response, status, { errors: [{ code }] });
    if (name === "private" && password !== PASSWORD) {
      sendJson(response, 401, { errors: [{ code: "UNAUTHORIZED" }] }, { "www-authenticate": 'Basic realm="mock"' });
    }
  };
  return { registry, passwords };
}

/** A pull secret with a password for each of these registries. */
export function pullSecret(name: string, passwords: Record<string, string>) {
  const auths = Object.entries(passwords).map(([host, password]) => [host, { username: "bot", password }]);
  const data = { ".dockerconfigjson": btoa(JSON.stringify({ auths: Object.fromEntries(auths) })) };
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name },
    type: "kubernetes.io/dockerconfigjson",
    data,
  } as const;
}
