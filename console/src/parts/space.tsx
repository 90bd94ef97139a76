import { formatBytes } from "#core/support/amounts";
import { sum } from "#core/support/collections";
import type { StorageReport } from "#features/retention/usage-schema";

const USES = [
  ["held", "Held", "Something runs it, or needs it"],
  ["kept", "Kept", "For a tag, its history or its age"],
  ["reclaimable", "Reclaimable", "A prune would take it"],
  ["trash", "In the trash", "Can still be restored"],
] as const;

export function SpaceChart({ bytes }: Pick<StorageReport, "bytes">) {
  const total = sum(Object.values(bytes));
  return (
    <div className="space">
      <p>
        <span className="figure">{formatBytes(total)}</span> <span className="subtle">in use</span>
      </p>
      <div className="bar" aria-hidden>
        {USES.map(
          ([use]) =>
            bytes[use] > 0 && <span key={use} className={use} style={{ flexGrow: (100 * bytes[use]) / total }} />,
        )}
      </div>
      <dl>
        {USES.map(([use, name, meaning]) => (
          <div key={use} className={use}>
            <dt>{name}</dt>
            <dd className="amount">{formatBytes(bytes[use])}</dd>
            <dd className="subtle small">{meaning}</dd>
          </div>
        ))}
      </dl>
    </div>
  );
}
