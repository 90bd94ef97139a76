import { withDefaults } from "../config/defaults.ts";
import type { ConfigSpec, DeploymentConfig, Hook } from "../config/schema.ts";

export function templateWith(image: string): ConfigSpec["template"] {
  return { metadata: { labels: { app: "web" } }, spec: { containers: [{ name: "web", image }] } };
}

/** The spec of a valid config, with its defaults. */
export function specWith(overrides: Partial<ConfigSpec> = {}): ConfigSpec {
  return withDefaults({ replicas: 1, template: templateWith("v1"), ...overrides }, "shop");
}

export function configWith(overrides: Partial<ConfigSpec> = {}): DeploymentConfig {
  return { metadata: { namespace: "shop", name: "web", uid: "config", generation: 1 }, spec: specWith(overrides) };
}

export function imageTrigger(tag = "web:latest", automatic = true, containerNames = ["web"]) {
  return { type: "ImageChange" as const, imageChangeParams: { automatic, containerNames, from: { name: tag } } };
}

/** In a simulation, the command "false" fails, "sleep" never ends, and any other succeeds. */
export function execHook(command: string, failurePolicy: Hook["failurePolicy"] = "Abort"): Hook {
  return { failurePolicy, execNewPod: { command: [command] } };
}
