import { expect, test } from "vitest";
import { configWith } from "../testing/configs.ts";
import { newRevision } from "./revision.ts";
import { hookPod } from "./task-pods.ts";

test("a hook's pod has the application's image, identity and environment, but only the listed volumes", () => {
  const env = [
    { name: "HOST", value: "db" },
    { name: "URL", value: "sql://$(HOST)" },
  ];
  const volumeMounts = ["data", "keys"].map((name) => ({ name, mountPath: `/${name}` }));
  const container = { name: "web", image: "v1", args: ["serve"], env, volumeMounts, ports: [{ containerPort: 80 }] };
  const template = {
    metadata: { labels: { app: "web" } },
    spec: { containers: [container], serviceAccountName: "robot", volumes: [{ name: "data" }, { name: "keys" }] },
  };
  const config = { ...configWith({ template, strategy: { labels: { role: "hook" } } }), status: { latestVersion: 3 } };
  const execNewPod = {
    command: ["migrate"],
    containerName: "web",
    volumes: ["data"],
    env: [{ name: "HOST", value: "x" }],
  };
  const { metadata, spec } = hookPod(newRevision(config), "pre", { failurePolicy: "Retry", execNewPod });

  expect(metadata).toMatchObject({ name: "web-3-hook-pre", labels: { role: "hook" } });
  expect(metadata?.labels).not.toHaveProperty("app");
  expect(spec).toMatchObject({ serviceAccountName: "robot", restartPolicy: "OnFailure", volumes: [{ name: "data" }] });
  expect(spec?.containers).toEqual([
    {
      name: "lifecycle",
      image: "v1",
      command: ["migrate"],
      volumeMounts: [{ name: "data", mountPath: "/data" }],
      env: [
        { name: "HOST", value: "x" },
        { name: "URL", value: "sql://$(HOST)" },
        { name: "OPENSHIFT_DEPLOYMENT_NAME", value: "web-3" },
        { name: "OPENSHIFT_DEPLOYMENT_NAMESPACE", value: "shop" },
      ],
    },
  ]);
});
