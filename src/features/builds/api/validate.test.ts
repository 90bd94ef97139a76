import { expect, test } from "vitest";
import { configWith, GIT } from "../testing/objects.ts";
import { withConfigDefaults } from "./defaults.ts";
import { specProblems } from "./validate.ts";

const problemsOf = (spec) => specProblems(withConfigDefaults(configWith(spec).spec));
const docker = (options) => ({ strategy: { dockerStrategy: options } });
const source = (more) => ({ source: { git: GIT, ...more } });

test.each(["Custom", "JenkinsPipeline"])("the %s strategy is refused by name", (type) => {
  expect(problemsOf({ strategy: { type }, triggers: [{ type: "ImageChange" }] })).toEqual([
    { field: "spec.strategy", message: expect.stringContaining(`the ${type} strategy is not supported`) },
  ]);
});

test.each([
  "https://git.example.test/a.git",
  "http://host.example.test:8080/a",
  "ssh://git@git.example.test:22/a.git",
  "git@git.example.test:team/a.git",
  "git://git.example.test/a",
])("%s is a repository", (uri) => expect(problemsOf({ source: { git: { uri }, contextDir: "/app" } })).toEqual([]));

test.each([
  ["spec.strategy", { strategy: {} }],
  ["spec.strategy", { strategy: { dockerStrategy: {}, sourceStrategy: {} } }],
  ["spec.strategy.sourceStrategy.from", { strategy: { sourceStrategy: {} } }],
  ["spec.source", { source: {} }],
  ...["", "-oProxy:x", "ext::sh", "file:///etc", "/etc", "ssh://-oProxy/a"].map((uri) => [
    "spec.source.git.uri",
    { source: { git: { uri } } },
  ]),
  ["spec.source.git.ref", { source: { git: { ...GIT, ref: "--force" } } }],
  ["spec.source.binary", source({ binary: {} })],
  ["spec.source.contextDir", source({ contextDir: "a/../../b" })],
  ["spec.source.dockerfile", source({ dockerfile: "#".repeat(60_001) })],
  ["spec.source.secrets[0].destinationDir", source({ secrets: [{ secret: { name: "a" }, destinationDir: "/a" }] })],
  ["spec.source.configMaps[0]", source({ configMaps: [{ configMap: { name: "../a" } }] })],
  ["spec.source.images[0].paths", source({ images: [{ from: { name: "a" } }] })],
  ["spec.strategy.dockerStrategy.dockerfilePath", docker({ dockerfilePath: "../Dockerfile" })],
  ["spec.strategy.dockerStrategy.env[0].name", docker({ env: [{ name: "A B" }] })],
  ["spec.strategy.dockerStrategy.buildArgs[0].value", docker({ buildArgs: [{ name: "A", value: 1 }] })],
  ["spec.strategy.dockerStrategy.volumes", docker({ volumes: [{ name: "a" }] })],
  ["spec.strategy.dockerStrategy.from.kind", docker({ from: { kind: "ImageStream", name: "a" } })],
  ["spec.strategy.dockerStrategy.from.name", docker({ from: { kind: "ImageStreamImage", name: "a@b" } })],
  ["spec.output.to.name", { output: { to: { kind: "DockerImage", name: "Not A Name" } } }],
  ["spec.postCommit", { postCommit: { script: "a", command: ["b"] } }],
  ["spec.resources.limits.cpu", { resources: { limits: { cpu: "lots" } } }],
  ["spec.triggers[0].type", { triggers: [{ type: "Cron" }] }],
  ["spec.triggers[0].gitlab", { triggers: [{ type: "GitLab", gitlab: {} }] }],
  ["spec.triggers[0].imageChange.from", { triggers: [{ type: "ImageChange" }] }],
])("%s is refused in %j", (field, spec) => expect(problemsOf(spec).map((one) => one.field)).toEqual([field]));
