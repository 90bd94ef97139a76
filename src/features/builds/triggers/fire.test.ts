import { expect, test } from "vitest";
import { NAMES } from "#services/holds/testing/bare-context";
import { withConfigDefaults } from "../api/defaults.ts";
import { configWith, NOW } from "../testing/objects.ts";
import { dueCause } from "./fire.ts";
import { withTriggeredImages } from "./images.ts";

const IMAGE = { type: "ImageChange" };
const at = (image) => new Map([["team/base:latest", image]]);

function configOf(triggers, more = {}) {
  const { metadata, spec } = configWith({
    strategy: { dockerStrategy: { from: { name: "base" } } },
    triggers,
    ...more,
  });
  return { metadata, spec: withConfigDefaults(spec) };
}
const built = (config, image) =>
  withTriggeredImages({ ...config, status: { lastVersion: 1 } }, { images: at(image), now: NOW });
const due = (config, images) => dueCause(config, images, NAMES)?.message;

test("a new config builds once, though both its triggers are due, and again when its image moves", () => {
  const config = configOf([IMAGE, { type: "ConfigChange" }]);
  expect(due(config, at("one"))).toBe("Build configuration change");
  expect(due(built(config, "one"), at("one"))).toBeUndefined();
  expect(dueCause(built(config, "one"), at("two"), NAMES)).toMatchObject({ imageChangeBuild: { imageID: "two" } });
});

test("an image trigger waits for its tag, and is quiet when it is paused or follows the config's own output", () => {
  expect(due(configOf([IMAGE]), new Map())).toBeUndefined();
  expect(due(configOf([IMAGE]), at("one"))).toBe("Image change");
  expect(due(configOf([{ ...IMAGE, imageChange: { paused: true } }]), at("one"))).toBeUndefined();
  expect(due(configOf([IMAGE], { output: { to: { name: "base" } } }), at("one"))).toBeUndefined();
  expect(due(configOf([]), at("one"))).toBeUndefined();
});
