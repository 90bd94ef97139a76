import type { EnvVar, PodTemplateSpec, ResourceRequirements } from "kubernetes-types/core/v1.js";
import { z } from "zod";
import type { ResourceType } from "#core/kinds/objects";
import { containersOf, MAX_CONTAINERS } from "#core/kinds/pod-spec";
import * as served from "#core/kinds/served";
import { kindSchema, kubernetesSchema, labels, mergedList, objectReference, stringMap } from "#runtime/api/schema";
import { briefFindingSchema } from "#services/diagnose/brief";

/** For the lists whose entries are each looked up in another. */
const MAX_ENTRIES = 250;

const count = z.int32().min(0);
const seconds = z.int().min(1);
const amount = z.union(
  [count, z.string().regex(/^\d{1,9}%$/)],
  "must be a number of pods, or a percentage such as 25%",
);
const environment = z.array(kubernetesSchema<EnvVar>("io.k8s.api.core.v1.EnvVar"));

const hook = z.object({
  failurePolicy: z.string().min(1).describe("What a failure of the hook does to the rollout: Abort, Retry or Ignore."),
  execNewPod: z
    .object({
      command: z.array(z.string()).min(1),
      containerName: z.string().optional().describe("The container whose image and environment the hook takes."),
      env: environment.optional(),
      volumes: z
        .array(z.string())
        .max(MAX_ENTRIES)
        .optional()
        .describe("The volumes of the pod template that the hook mounts."),
    })
    .optional()
    .describe("Runs a command in a pod of its own."),
  tagImages: z
    .array(z.object({ containerName: z.string().optional(), to: objectReference }))
    .max(MAX_ENTRIES)
    .optional()
    .describe("Points image stream tags at the images of containers."),
});

const timeoutSeconds = seconds.describe("How long the application may keep the rollout from advancing. Default: 600.");

const strategy = z
  .object({
    type: z
      .enum(["Rolling", "Recreate", "Custom", ""], "must be Rolling, Recreate or Custom")
      .describe("Default: Rolling."),
    rollingParams: z
      .object({
        maxSurge: amount.describe("How many pods there may be above the wanted number."),
        maxUnavailable: amount.describe("How many of the wanted pods may be unavailable."),
        timeoutSeconds,
        updatePeriodSeconds: seconds.describe("Above 1, the least time between two changes of the number of pods."),
        intervalSeconds: seconds.describe("Has no effect: Berth watches pods instead of polling them."),
        pre: hook,
        post: hook,
      })
      .partial(),
    recreateParams: z.object({ timeoutSeconds, pre: hook, mid: hook, post: hook }).partial(),
    customParams: z.object({ image: z.string(), command: z.array(z.string()), environment }).partial(),
    resources: kubernetesSchema<ResourceRequirements>("io.k8s.api.core.v1.ResourceRequirements"),
    labels: labels.describe("Added to the pods of hooks and of a Custom strategy."),
    annotations: stringMap.describe("Added to the pods of hooks and of a Custom strategy."),
    activeDeadlineSeconds: seconds.describe("How long a whole rollout may take. Default: 21600."),
  })
  .partial();

const imageChangeParams = z.object({
  automatic: z.boolean().optional().describe("Whether a move of the tag starts a rollout."),
  containerNames: z
    .array(z.string())
    .min(1)
    .max(MAX_ENTRIES)
    .describe("The containers and init containers that get the image."),
  from: objectReference.describe("The ImageStreamTag to follow."),
  lastTriggeredImage: z.string().optional().describe("What the tag last resolved to. The server sets it."),
});

const trigger = z.object({
  type: z.string().min(1).describe("ConfigChange or ImageChange. Manual, or any other, starts no rollout."),
  imageChangeParams: imageChangeParams.optional(),
});

const spec = z.object({
  template: kubernetesSchema<PodTemplateSpec>("io.k8s.api.core.v1.PodTemplateSpec")
    .refine(
      (template) => containersOf(template).length <= MAX_CONTAINERS,
      `may have at most ${MAX_CONTAINERS} containers`,
    )
    .describe("The pods to run."),
  replicas: count.optional().describe("How many pods to run. Default: 0."),
  selector: labels.optional().describe("Default: the labels of the template."),
  strategy: strategy.optional().describe("How new pods replace old ones."),
  triggers: z
    .array(trigger)
    .max(MAX_ENTRIES)
    .optional()
    .describe("What starts a rollout. Default: a change of the template."),
  minReadySeconds: count.optional().describe("How long a pod must be ready before it counts as available."),
  revisionHistoryLimit: count.optional().describe("How many old revisions to keep. Default: 10."),
  paused: z.boolean().optional().describe("No rollout starts while this is set."),
  test: z.boolean().optional().describe("Run pods only during a rollout."),
});

const condition = z.object({
  type: z.string(),
  status: z.enum(["True", "False", "Unknown"]),
  reason: z.string().optional(),
  message: z.string().optional(),
  lastUpdateTime: z.string().optional(),
  lastTransitionTime: z.string().optional(),
});

const cause = z.object({ type: z.string(), imageTrigger: z.object({ from: objectReference }).optional() });
const details = z.object({ message: z.string().optional(), causes: z.array(cause).optional() });

const status = z
  .object({
    latestVersion: count.describe("The number of the newest revision."),
    observedGeneration: z.int(),
    replicas: count,
    updatedReplicas: count,
    readyReplicas: count,
    availableReplicas: count,
    unavailableReplicas: count,
    details: details.describe("What started the newest revision."),
    conditions: mergedList(condition, "type"),
    finding: briefFindingSchema,
  })
  .partial();

export const deploymentConfigSchema = kindSchema(
  "A template for pods, the triggers that roll it out as a new revision, and the strategy for doing so.",
  { spec, status: status.optional() },
);

export type DeploymentConfig = z.infer<typeof deploymentConfigSchema>;
export type ConfigSpec = z.infer<typeof spec>;
export type ConfigStatus = z.infer<typeof status>;
export type ConfigCondition = z.infer<typeof condition>;
export type RolloutDetails = z.infer<typeof details>;
export type Strategy = z.infer<typeof strategy>;
export type Hook = z.infer<typeof hook>;
export type ImageTrigger = z.infer<typeof imageChangeParams>;

export const APPS_V1 = "apps.openshift.io/v1";

export const DeploymentConfigs = served.DeploymentConfigs as ResourceType<DeploymentConfig>;
