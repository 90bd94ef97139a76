import { Button } from "@patternfly/react-core";
import { Table, Tbody, Td, Th, Thead, Tr } from "@patternfly/react-table";
import { type ReactNode, useState } from "react";

interface Props<T> {
  label: string;
  items: T[];
  /** The columns by heading. The heading "Actions" is hidden. */
  columns: Record<string, (item: T) => ReactNode>;
  keyOf?(item: T): string;
  empty?: ReactNode;
  /** How many rows to show at first, and to add each time. */
  step?: number;
}

/** A table, whose rows become cards in a narrow window. */
export function Listing<T>({ label, items, columns, keyOf, empty, step = 50 }: Props<T>) {
  const [limit, setLimit] = useState(step);
  if (items.length === 0) return empty;
  const named = Object.entries(columns);
  return (
    <div>
      <Table aria-label={label} variant="compact" gridBreakPoint="grid-md" className="listing">
        <Thead>
          <Tr>
            {named.map(([name]) =>
              name === "Actions" ? (
                <Th key={name} screenReaderText={name} />
              ) : (
                <Th key={name} modifier="nowrap">
                  {name}
                </Th>
              ),
            )}
          </Tr>
        </Thead>
        <Tbody>
          {items.slice(0, limit).map((item, at) => (
            <Tr key={keyOf?.(item) ?? at}>
              {named.map(([name, cell]) => (
                <Td key={name} dataLabel={name === "Actions" ? undefined : name}>
                  <div className={name === "Actions" ? "row end" : "cell"}>{cell(item)}</div>
                </Td>
              ))}
            </Tr>
          ))}
        </Tbody>
      </Table>
      {items.length > limit && (
        <Button variant="link" onClick={() => setLimit(limit + step)}>
          Show more ({items.length - limit} left)
        </Button>
      )}
    </div>
  );
}
