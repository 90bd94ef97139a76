import type { ObjectReference, PodTemplateSpec } from "kubernetes-types/core/v1.js";
import { containersOf } from "#core/kinds/pod-spec";
import type { ConfigSpec, DeploymentConfig, Hook, ImageTrigger, Strategy } from "./schema.ts";

// Accessors for a DeploymentConfig's spec, shared by the API and the controller.

export const DEFAULT_TIMEOUT_SECONDS = 600;
export const DEFAULT_DEADLINE_SECONDS = 21_600;

const HOOK_NAMES = ["pre", "mid", "post"] as const;
export type HookName = (typeof HOOK_NAMES)[number];

export function latestVersionOf({ status }: DeploymentConfig): number {
  return status?.latestVersion ?? 0;
}

export function imageOf(template: PodTemplateSpec, containerName: string): string | undefined {
  return containersOf(template).find(({ name }) => name === containerName)?.image;
}

/** Manifests give " " or nothing as the image that a trigger is to fill in. */
export function isBlank(image: string | undefined): boolean {
  return !image?.trim();
}

export function imageTriggersOf({ triggers = [] }: ConfigSpec): ImageTrigger[] {
  return triggers.flatMap(({ type, imageChangeParams }) => (type === "ImageChange" && imageChangeParams) || []);
}

/** The first versions of OpenShift had a trigger follow a stream, which meant its tag `latest`. */
export function meansWholeStream({ kind }: ObjectReference): boolean {
  return kind === "ImageStream" || kind === "ImageRepository";
}

export function hasConfigTrigger({ triggers = [] }: ConfigSpec): boolean {
  return triggers.some(({ type }) => type === "ConfigChange");
}

/** The parameters of the strategy in use. A config may also carry those of another. */
export function paramsOf({ type, rollingParams, recreateParams }: Strategy = {}): {
  timeoutSeconds?: number;
} & Partial<Record<HookName, Hook>> {
  if (type === "Custom") return {};
  return (type === "Recreate" ? recreateParams : rollingParams) ?? {};
}

export function hooksOf(strategy: Strategy | undefined): [HookName, Hook][] {
  const params = paramsOf(strategy);
  return HOOK_NAMES.flatMap((name) => (params[name] ? [[name, params[name]] satisfies [HookName, Hook]] : []));
}

/** Also the hooks of a strategy that is not in use, each with its field. */
export function allHooksOf(strategy: Strategy | undefined): { hook: Hook; field: string }[] {
  return (["Rolling", "Recreate"] as const).flatMap((type) =>
    hooksOf({ ...strategy, type }).map(([name, hook]) => ({ hook, field: `${paramsField(type)}.${name}` })),
  );
}

export function paramsField(type: string | undefined): string {
  return `spec.strategy.${type?.toLowerCase()}Params`;
}

/** How far above and below `replicas` a Rolling update may go. At least one of the two is above zero. */
export function rollingBounds(
  strategy: Strategy | undefined,
  replicas: number,
): { surge: number; unavailable: number } {
  const { maxSurge = 0, maxUnavailable = 0 } = strategy?.rollingParams ?? {};
  const pods = (amount: number | string) =>
    typeof amount === "number" ? amount : (Number.parseInt(amount, 10) * replicas) / 100;
  const surge = Math.ceil(pods(maxSurge));
  const unavailable = Math.floor(pods(maxUnavailable));
  return { surge, unavailable: surge === 0 ? Math.max(unavailable, 1) : unavailable };
}

export function isZero(amount: number | string | undefined): boolean {
  return Number.parseInt(String(amount ?? 0), 10) === 0;
}
