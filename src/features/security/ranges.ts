import type { Namespace } from "kubernetes-types/core/v1.js";
import { StatusError } from "#core/kinds/status";
import type { IdRange } from "./schema.ts";

export const UID_RANGE = "openshift.io/sa.scc.uid-range";
export const GROUP_RANGES = "openshift.io/sa.scc.supplemental-groups";
export const MCS_LEVEL = "openshift.io/sa.scc.mcs";
export const RANGE_ANNOTATIONS = [UID_RANGE, GROUP_RANGES, MCS_LEVEL];

const FIRST_ID = 1_000_000_000;
const BLOCK_SIZE = 10_000;
export const BLOCK_COUNT = 100_000;

/** What sets a project's processes and files apart from another's. */
export interface ProjectRanges {
  uids: IdRange;
  groups: IdRange[];
  level: string;
}

export function hasRanges({ metadata }: Namespace): boolean {
  return RANGE_ANNOTATIONS.every((key) => metadata?.annotations?.[key] !== undefined);
}

export function rangesOf({ metadata }: Namespace): ProjectRanges {
  const { name, annotations = {} } = metadata ?? {};
  const read = (key: string, text: string): IdRange => {
    const range = parseRange(text);
    if (range) return range;
    const problem = `the annotation ${key} of project ${name} is "${text}", not START/SIZE or FIRST-LAST`;
    throw new StatusError("Forbidden", `${problem}; a cluster admin must correct it or remove it`);
  };
  return {
    uids: read(UID_RANGE, annotations[UID_RANGE] ?? ""),
    groups: (annotations[GROUP_RANGES] ?? "").split(",").map((text) => read(GROUP_RANGES, text)),
    level: annotations[MCS_LEVEL] ?? "",
  };
}

/** The annotations of a project that is given a block. What an administrator has set stays. */
export function annotationsFor(block: number, { metadata }: Namespace): Record<string, string> {
  const given = metadata?.annotations ?? {};
  const uids = given[UID_RANGE] ?? `${FIRST_ID + block * BLOCK_SIZE}/${BLOCK_SIZE}`;
  return {
    [UID_RANGE]: uids,
    [GROUP_RANGES]: given[GROUP_RANGES] ?? uids,
    [MCS_LEVEL]: given[MCS_LEVEL] ?? levelOf(block),
  };
}

/** The first block from `start` on, and then from the beginning, that no namespace's UIDs reach into. */
export function freeBlock(start: number, namespaces: Namespace[]): number | undefined {
  const taken = new Uint8Array(BLOCK_COUNT);
  const blockOf = (id: number) => Math.floor((id - FIRST_ID) / BLOCK_SIZE);
  for (const { metadata } of namespaces) {
    const range = parseRange(metadata?.annotations?.[UID_RANGE] ?? "");
    if (range && range.max >= FIRST_ID) taken.fill(1, Math.max(blockOf(range.min), 0), blockOf(range.max) + 1);
  }
  return [taken.indexOf(0, start), taken.indexOf(0)].find((block) => block >= 0);
}

function parseRange(text: string): IdRange | undefined {
  const [, first, separator, second] = text.trim().match(/^(\d{1,10})([/-])(\d{1,10})$/) ?? [];
  const min = Number(first);
  const max = separator === "/" ? min + Number(second) - 1 : Number(second);
  return min <= max && max < 2 ** 31 ? { min, max } : undefined;
}

/** The nth pair of SELinux categories: c1,c0, then c2,c0, then c2,c1. */
function levelOf(block: number): string {
  const high = Math.floor((1 + Math.sqrt(1 + 8 * block)) / 2);
  return `s0:c${high},c${block - (high * (high - 1)) / 2}`;
}
