import { expect, test } from "vitest";
import { diagnoseText } from "./index.ts";
import { describeFindings } from "./report.ts";

test("a finding reads from the answer down to the command", async () => {
  const findings = await diagnoseText(`
    2m Warning Failed pod/web-0 Failed to pull image "acme/web:9": rpc error: code = Unknown desc = manifest unknown
    1m Warning Failed pod/web-0 Error: ImagePullBackOff`);
  expect(describeFindings(findings, 80)).toBe(`The registry has no such tag.

  Cause     tag-not-found
  Image     acme/web:9
  Affects   pod web-0
  Chain     the registry has no such tag
            → the image cannot be pulled
  Evidence  > 2m Warning Failed pod/web-0 Failed to pull image "acme/web:9":
              rpc error: code = Unknown desc = manifest unknown
            > 1m Warning Failed pod/web-0 Error: ImagePullBackOff
  Next      See which tags exist, then push the missing one or name another.

            skopeo list-tags docker://docker.io/acme/web`);
});
