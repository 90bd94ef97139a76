import { resourceType } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import type { Endpoint } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { requireOwnPod } from "../caller.ts";
import { BUILD_V1, Builds } from "../schema.ts";
import type { Services } from "../services.ts";

/** Where a binary build's pod fetches its source. */
export function uploadEndpoint({ context, uploads }: Services): Endpoint {
  return {
    type: resourceType(BUILD_V1, "BuildUpload", Builds.plural, "namespaced"),
    schema: kindSchema("What was uploaded for a binary build.", {}),
    mediaType: "application/octet-stream",
    storage: {
      async stream(call) {
        const { metadata } = await requireOwnPod(context.store.db, call, "read its upload");
        const content = await uploads.read(metadata?.uid ?? "");
        if (!content) throw new StatusError("NotFound", `there is no upload for "${call.name}"; one is kept for a day`);
        return content;
      },
    },
  };
}
