import { rm } from "node:fs/promises";
import { delimiter } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { script, sh } from "#core/support/shell";
import { scratchFolder } from "#core/support/testing/scratch";
import { build } from "./build.ts";
import { Steps } from "./steps.ts";
import { serveBuild, testWorkspace } from "./testing/test-workspace.ts";
import { refuseUnsafeFeatures } from "./vulnerabilities.ts";

const DEBIAN_12 = "1.28.2";
const check = (text, version) => () => refuseUnsafeFeatures(`FROM base\n${text}`, version, "it");

test.for([
  "RUN --mount=type=bind,source=link,target=/m true",
  "RUN --mount=type=cache,target=/m true",
  "run --mount=target=/m true",
  "RUN --mount=type=tmpfs,target=/t --mount=target=/m true",
  "RUN --mount=type=tmpfs,type=bind,target=/m true",
  "RUN --mount=type=tmpfs,target=$MORE true",
  'RUN --mo"unt"=target=/m true',
  "RUN --$FLAG true",
  'RUN --network="a b" --mount=target=/m true',
  "RUN \\\n  # why\n  --mo\\\nunt=target=/m true",
  "RUN `\n --mount=target=/m true",
  "\u0085RUN --mount=target=/m true",
  "ONBUILD RUN --mount=target=/m true",
  'RUN echo " <<END "\nRUN --mount=target=/m true\nEND',
])("with Debian 12's Buildah, %j is refused", (text) => {
  expect(check(text, DEBIAN_12)).toThrow(/^it has RUN --.*Buildah 1.28.2.*CVE-2024-1753/);
  expect(check(text, "1.43.0")).not.toThrow();
});

test.for([
  "RUN --mount=type=tmpfs,target=/t --network=none true",
  "RUN --mount=id=a,type=secret --mount=type=ssh true",
  "RUN echo --mount=type=bind",
  "# RUN --mount=type=cache,target=/m true",
  "RUN npm \\\n  run --silent --prefix=$DIR build",
  "COPY --from=tools /a /a",
])("with Debian 12's Buildah, %j is allowed", (text) => {
  expect(check(text, DEBIAN_12)).not.toThrow();
});

test("mounts are allowed from the release of each line that has all the fixes", () => {
  const mount = "RUN --mount=type=cache,target=/m true";
  for (const version of ["1.33.7", "1.34.1", "1.35.4", "1.36.0", "1.37.5", "1.38.0"]) {
    expect(check(mount, version), version).toThrow("is refused");
  }
  for (const version of ["1.33.12", "1.35.5", "1.37.6", "1.38.1", "1.39.3", "2.0.0"]) {
    expect(check(mount, version), version).not.toThrow();
  }
});

test("an ADD of a Git repository is refused until its fix, and one of a file is not", () => {
  const repository = 'ADD --chown=1 ["https://git.example.test/a.git#main:docs", "/a"]';
  expect(check(repository, "1.43.0")).toThrow("CVE-2026-44517");
  expect(check(repository, "1.43.2")).not.toThrow();
  expect(check("ADD https://git.example.test/a.git/archive/v1.tar.gz /a", "1.43.0")).not.toThrow();
});

test.for([
  [DEBIAN_12, "RUN --mount=target=/m true", [], "it has RUN --mount"],
  [DEBIAN_12, "", ["RUN --mount=target=/m true"], "an ONBUILD of quay.test/base has RUN --mount"],
  ["1.43.0", "ARG URL=https://git.example.test/a.git\nADD $URL /a", [], "has an ADD of a Git repository"],
])("with Buildah %s, a build of %j on %j ends before its first step", async ([version, text, OnBuild, message]) => {
  const inspected = JSON.stringify({ OCIv1: {}, Docker: { config: { OnBuild } } });
  const buildah = script(
    sh`case $1 in --version) echo ${version};; pull) echo id;; inspect) echo ${inspected};; *) exit 1;; esac`,
  );
  vi.stubEnv("PATH", [scratchFolder({ buildah }), process.env.PATH].join(delimiter));
  onTestFinished(() => void vi.unstubAllEnvs());
  const { workspace } = await testWorkspace({ dockerfile: `FROM quay.test/base\n${text}` });
  await serveBuild(workspace, (body) => [201, JSON.stringify({ image: JSON.parse(body).name })]);
  // The build makes these itself.
  for (const folder of [workspace.source, workspace.scratch]) await rm(folder, { recursive: true });
  await expect(build(workspace, new Steps(workspace.log, () => undefined))).rejects.toThrow(message);
});
