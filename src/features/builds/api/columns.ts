import { SECOND } from "#core/support/duration";
import type { Column } from "#runtime/api/resource";
import { ago } from "#runtime/api/views";
import { phaseOf } from "../phases.ts";
import type { Build, BuildConfig } from "../schema.ts";
import { lastVersionOf } from "../spec.ts";

export const CONFIG_COLUMNS: Column<BuildConfig>[] = [
  { name: "Type", cell: ({ spec }) => spec.strategy.type ?? "" },
  { name: "From", cell: ({ spec }) => at(spec.source?.type, spec.source?.git?.ref) },
  { name: "Latest", cell: lastVersionOf },
];

export const BUILD_COLUMNS: Column<Build>[] = [
  { name: "Type", cell: ({ spec }) => spec.strategy.type ?? "" },
  {
    name: "From",
    cell: ({ spec }) => at(spec.source?.type, spec.revision?.git?.commit?.slice(0, 7) || spec.source?.git?.ref),
  },
  { name: "Status", cell: (build) => phaseOf(build) + (build.status?.reason ? ` (${build.status.reason})` : "") },
  { name: "Started", cell: ({ status }) => ago(status?.startTimestamp) },
  { name: "Duration", cell: durationCell },
];

function at(source = "", revision: string | undefined): string {
  return revision ? `${source}@${revision}` : source;
}

function durationCell({ status: { startTimestamp = "", completionTimestamp } = {} }: Build): string {
  if (!completionTimestamp) return "";
  const seconds = (Date.parse(completionTimestamp) - Date.parse(startTimestamp)) / SECOND;
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60}s`;
}
