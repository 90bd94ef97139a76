import type { Pod, PodSpec } from "kubernetes-types/core/v1.js";
import { type ImageReference, tryParseReference } from "#core/images/reference";
import { containerFieldsOf } from "#core/kinds/pod-spec";
import { unlessThrows } from "#core/support/errors";
import { isJsonObject, type JsonObject } from "#core/support/json";

/** A place where a pod names an image: a container, or an image volume. */
export interface ImageSlot {
  /** The container's name, or `volumes/NAME`. It stays the same when the pod changes. */
  name: string;
  field: string;
  image: string;
  /** Undefined if it is no image reference. */
  reference: ImageReference | undefined;
  /** The name of the volume, if it is one. */
  volume?: string;
  pullsAlways: boolean;
  neverPulls: boolean;
  /** These change the spec in place. */
  setImage(image: string): void;
  alwaysPull(): void;
}

type ImageVolume = { name: string; image?: { reference?: string; pullPolicy?: string } };

export function imagesOf(spec: Partial<PodSpec> = {}): ImageSlot[] {
  const containers = containerFieldsOf(spec).map(({ container, field }) => ({
    name: container.name,
    field: `${field}.image`,
    image: container.image ?? "",
    pullsAlways: container.imagePullPolicy === "Always",
    neverPulls: container.imagePullPolicy === "Never",
    setImage: (image: string) => Object.assign(container, { image }),
    alwaysPull: () => Object.assign(container, { imagePullPolicy: "Always" }),
  }));
  const volumes = (spec.volumes ?? []).flatMap(({ name, image: source }: ImageVolume, index) => {
    if (!source) return [];
    return {
      name: `volumes/${name}`,
      field: `spec.volumes[${index}].image.reference`,
      image: source.reference ?? "",
      volume: name,
      pullsAlways: source.pullPolicy === "Always",
      neverPulls: source.pullPolicy === "Never",
      setImage: (reference: string) => Object.assign(source, { reference }),
      alwaysPull: () => Object.assign(source, { pullPolicy: "Always" }),
    };
  });
  return [...containers, ...volumes].map((slot) => ({ ...slot, reference: tryParseReference(slot.image) }));
}

/** The images that a write adds or replaces. Those that were admitted before are left alone. */
export function newImagesOf(spec: Partial<PodSpec> | undefined, before: Partial<PodSpec> | undefined): ImageSlot[] {
  const earlier = new Map(imagesOf(before).map(({ name, image }) => [name, image]));
  return imagesOf(spec).filter(({ name, image }) => earlier.get(name) !== image);
}

/** A runtime takes such a name for the start of an image's ID, whichever project's image that is. */
export function isImageId(image: string): boolean {
  return /^sha\d+:|^[a-f0-9]{64}$/.test(image);
}

/** Reads an annotation that is a JSON object with an image for each slot. */
export function imagesNotedIn(pod: Pod | undefined, annotation: string): JsonObject {
  const parsed: unknown = unlessThrows(() => JSON.parse(pod?.metadata?.annotations?.[annotation] ?? "{}"));
  return isJsonObject(parsed) ? parsed : {};
}
