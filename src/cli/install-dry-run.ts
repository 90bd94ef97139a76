import { apiVersionOf, formatKey, keyOf } from "#core/kinds/objects";
import { formatYaml } from "#core/support/yaml-documents";
import { installationManifests, secretManifests } from "#operations/install/manifests";
import { type InstallRequest, makePlan } from "#operations/install/plan";
import { print, progress } from "./output.ts";

export async function printManifests(
  request: InstallRequest,
  { showSecrets: withSecrets = false, output }: { showSecrets?: boolean; output?: string },
): Promise<void> {
  const plan = await makePlan(request);
  const items = Object.values(installationManifests(plan, { withSecrets }))
    .flat()
    .map(({ type, object }) => ({ apiVersion: apiVersionOf(type), kind: type.kind, ...object }));
  print(
    output === "json"
      ? JSON.stringify({ apiVersion: "v1", kind: "List", items }, null, 2)
      : items.map(formatYaml).join("\n---\n"),
  );
  for (const { object } of withSecrets ? [] : secretManifests(plan)) {
    progress(
      `The server needs the Secret ${formatKey(keyOf(object))}, which is left out. --show-secrets prints it too.`,
    );
  }
}
