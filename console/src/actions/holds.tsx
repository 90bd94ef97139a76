import { useState } from "react";
import { type ObjectKey, pathOf } from "#core/kinds/objects";
import { hasCode } from "../api/http.ts";
import { ImageHolds } from "../api/kinds.ts";
import { withType, write } from "../api/kube.ts";
import { useQuery } from "../api/use-query.ts";
import { type StreamImage, shortHex } from "../model/references.ts";
import { Confirm, Field } from "../parts/dialog.tsx";
import { Loaded } from "../parts/states.tsx";

export function Hold({ stream: { project, stream }, digest }: StreamImage) {
  const [reason, setReason] = useState("");
  const [lastDay, setLastDay] = useState("");
  async function act(): Promise<string> {
    const metadata = { generateName: `${stream.replace(/[^a-z0-9]+/g, "-").slice(0, 40)}-` };
    const until = lastDay ? new Date(`${lastDay}T23:59:59`).toISOString() : undefined;
    const hold = withType(ImageHolds, { metadata, spec: { stream, digest, reason, until } });
    await write("POST", pathOf(ImageHolds, { namespace: project }), hold);
    return `${shortHex(digest)} is held`;
  }
  return (
    <Confirm title={`Hold ${shortHex(digest)}`} verb="Hold" isReady={reason.trim() !== ""} act={act}>
      <p>No prune removes a held image. Hold one for a user that Berth cannot see, such as another cluster.</p>
      <Field label="Reason" value={reason} onValue={setReason} maxLength={500} autoFocus />
      <Field label="Last day (optional)" type="date" value={lastDay} onValue={setLastDay} />
    </Confirm>
  );
}

export function Release({ namespace, name }: ObjectKey) {
  const query = useQuery([namespace, name], (api) => api.get(ImageHolds, { namespace, name }), { once: true });
  async function act(): Promise<string> {
    const { uid, resourceVersion } = query.data?.metadata ?? {};
    await write("DELETE", pathOf(ImageHolds, { namespace, name }), { preconditions: { uid, resourceVersion } }).catch(
      (error: unknown) => {
        throw hasCode(error, 409) ? new Error("the hold has changed since this was shown, so it stays") : error;
      },
    );
    return "The hold is released";
  }
  return (
    <Confirm title="Release this hold?" verb="Release" isDanger isReady={Boolean(query.data)} act={act}>
      <Loaded query={query}>{({ spec }) => <p>It says: {spec.reason}</p>}</Loaded>
      <p>If nothing else holds or tags the image, a prune may then move it to the trash.</p>
    </Confirm>
  );
}
