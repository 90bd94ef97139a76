import { describe, expect, test } from "vitest";
import { containersOf } from "#core/kinds/pod-spec";
import type { ConfigSpec } from "../config/schema.ts";
import { imageTriggersOf } from "../config/spec.ts";
import { imageTrigger, specWith, templateWith } from "../testing/configs.ts";
import { causeOfRollout } from "./cause.ts";
import { keepTriggeredImages, withTriggeredImages } from "./images.ts";

const imagesOf = ({ template }: ConfigSpec) => containersOf(template).map(({ image }) => image);
const manifest = (image = " ", trigger = imageTrigger()) =>
  specWith({ template: templateWith(image), triggers: [trigger] });
const live = withTriggeredImages(manifest(), [{ image: "v1" }]);

describe("resolved images", () => {
  const spec = specWith({
    template: {
      spec: { initContainers: [{ name: "init" }], containers: [{ name: "web" }, { name: "log", image: "log" }] },
    },
    triggers: [imageTrigger("init", true, ["init"]), imageTrigger()],
  });

  test("go to the containers that their triggers name", () => {
    expect(imagesOf(withTriggeredImages(spec, [{ image: "a" }, { image: "b" }]))).toEqual(["a", "b", "log"]);
  });

  test("are held back until every trigger has one", () => {
    expect(withTriggeredImages(spec, [{}, { image: "b" }])).toEqual(spec);
  });
});

describe("applying a manifest again", () => {
  test.for([" ", "", "web:latest"])("with the image %j changes nothing", (image) => {
    expect(keepTriggeredImages(manifest(image), live)).toEqual(live);
  });

  test("with a manual trigger keeps a blank image, but takes one that is given", () => {
    const manual = imageTrigger("web:latest", false);
    expect(imagesOf(keepTriggeredImages(manifest(" ", manual), live))).toEqual(["v1"]);
    expect(imagesOf(keepTriggeredImages(manifest("v0", manual), live))).toEqual(["v0"]);
  });

  test("with another tag keeps the image until that tag resolves", () => {
    const moved = keepTriggeredImages(manifest(" ", imageTrigger("web:other")), live);
    expect([imagesOf(moved), imageTriggersOf(moved)[0]?.lastTriggeredImage]).toEqual([["v1"], undefined]);
  });

  test("cannot claim to have resolved a tag", () => {
    expect(imageTriggersOf(keepTriggeredImages(live, undefined))[0]?.lastTriggeredImage).toBeUndefined();
  });
});

describe("a rollout is called for", () => {
  const cause = (spec: ConfigSpec, deployed?: ConfigSpec) => causeOfRollout(spec, deployed)?.message;
  const relabelled = { ...live.template, metadata: { labels: { app: "web", tier: "front" } } };

  test("at first by any trigger, once every image is there", () => {
    expect([cause(specWith()), cause(live)]).toEqual(["config change", "image change"]);
    expect([cause(specWith({ triggers: [] })), cause(manifest("placeholder"))]).toEqual([undefined, undefined]);
  });

  test("later only by the kind of change that has a trigger", () => {
    expect(cause(withTriggeredImages(live, [{ image: "v2" }]), live)).toBe("image change");
    expect(cause({ ...live, template: relabelled }, live)).toBeUndefined();
    expect(cause(specWith({ template: relabelled }), live)).toBe("config change");
  });
});
