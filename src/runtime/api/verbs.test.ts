import { expect, test, vi } from "vitest";
import { Pods } from "#core/kinds/kubernetes";
import { untilAborted } from "#core/support/wait";
import { systemCall } from "./resource.ts";
import { VERBS } from "./verbs.ts";

test("a watch ends if its caller left while it was being authorized", async () => {
  const response = { writeHead: () => response, flushHeaders() {}, end: vi.fn() };
  const storage = {
    async *watch({ signal }) {
      yield* (await untilAborted(signal)) ?? [];
    },
  };
  const call = systemCall({}, AbortSignal.abort());
  await VERBS.watch({ call, storage, response, endpoint: { type: Pods }, view: {} });
  expect(response.end).toHaveBeenCalled();
});
