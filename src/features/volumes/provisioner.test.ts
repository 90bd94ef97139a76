import { expect, test } from "vitest";
import { isToBeDeleted } from "./provisioner.ts";

const volume = ({ by = "berth.dev/local", folder = "pvc-1", policy = "Delete", phase = "Released" }) => ({
  metadata: { name: "pvc-1", annotations: { "pv.kubernetes.io/provisioned-by": by } },
  spec: { hostPath: { path: `/var/lib/berth/volumes/${folder}` }, persistentVolumeReclaimPolicy: policy },
  status: { phase },
});

test("data goes only with a released volume of Berth's own whose policy is Delete", () => {
  expect(isToBeDeleted(volume({}))).toBe(true);
  const others = [{ by: "another" }, { folder: "pvc-2" }, { policy: "Retain" }, { phase: "Bound" }];
  expect(others.map(volume).map(isToBeDeleted)).toEqual([false, false, false, false]);
});
