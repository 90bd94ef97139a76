import { expect, test } from "vitest";
import { checkPodSize } from "./pod-size.ts";

const podOf = (containers, volumes = []) => ({ spec: { containers: Array(containers).fill({}), volumes } });

test("a pod may have 250 containers and image volumes, and more only if it had them before", () => {
  expect(() => checkPodSize(podOf(250, [{ emptyDir: {} }]), undefined)).not.toThrow();
  expect(() => checkPodSize(podOf(250, [{ image: {} }]), undefined)).toThrow("this one has 251");
  expect(() => checkPodSize(podOf(300), podOf(300))).not.toThrow();
  expect(() => checkPodSize(podOf(301), podOf(300))).toThrow("at most 250");
});
