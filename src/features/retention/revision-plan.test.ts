import { expect, test } from "vitest";
import { HOUR } from "#core/support/duration";
import { planRevisionPrune } from "./revision-plan.ts";

const NOW = 100 * HOUR;
const DEFAULTS = { keepYoungerThanMs: HOUR, keepComplete: 5, keepFailed: 1, orphans: false };
const NONE = { keepComplete: 0, keepFailed: 0 };
const KINDS = {
  C: { phase: "Complete" },
  F: { phase: "Failed" },
  R: { phase: "Running" },
  P: { phase: "Complete", hasPods: true },
  Y: { phase: "Complete", createdAt: NOW - 1 },
  O: { phase: "Complete", owner: undefined },
};

// One letter for each revision, oldest first. In the outcome, a dot is one that was removed.
test.each([
  ["the defaults keep five complete and one failed", "CCFCCCFCCP", {}, "...CCCFCCP"],
  ["of builds, the latest is no exception", "CFCR", { ...NONE, evenLatest: true }, "...R"],
  ["what has pods, has not ended or is young stays", "CYPRP", NONE, ".YPRP"],
  ["a config that is scaled to zero keeps its latest and its last good revision", "CCFF", NONE, ".C.F"],
  ["orphans stay", "OOP", NONE, "OOP"],
  ["unless they are asked for", "OOP", { orphans: true }, "..P"],
])("%s", (_, letters, policy, outcome) => {
  const revisions = [...letters].map((letter, version) => ({
    letter,
    version,
    owner: "uid",
    createdAt: 0,
    hasPods: false,
    ...KINDS[letter],
  }));
  const decisions = planRevisionPrune(revisions, { ...DEFAULTS, ...policy }, NOW);
  const inOrder = decisions.toSorted((a, b) => a.revision.version - b.revision.version);
  expect(inOrder.map(({ revision, remove }) => (remove ? "." : revision.letter)).join("")).toBe(outcome);
});
