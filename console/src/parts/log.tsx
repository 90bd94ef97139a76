import { useLayoutEffect, useRef } from "react";
import { hasCode } from "../api/http.ts";
import { useQuery } from "../api/use-query.ts";
import { Empty, Loaded } from "./states.tsx";

const LINES = 2000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colours, which mean nothing here.
const ESCAPES = /\u001b\[[0-9;?]*[A-Za-z]/g;

/** The end of a log. While `isLive` it is read every second, since following it would occupy a connection. */
export function Log({ path, query = {}, isLive }: { path: string; query?: Record<string, string>; isLive: boolean }) {
  const url = `${path}?${new URLSearchParams({ ...query, tailLines: String(LINES), limitBytes: String(2 ** 21) })}`;
  const log = useQuery(
    [url],
    (api) =>
      api.read<string>(url).catch((error: unknown) => {
        // That is how Kubernetes says that a container has not started.
        if (hasCode(error, 400)) return "";
        throw error;
      }),
    { every: isLive ? 1000 : undefined },
  );
  return <Loaded query={log}>{(text) => (text ? <Lines text={text} /> : <Empty title="The log is empty" />)}</Loaded>;
}

/** Stays at the end, unless the user has scrolled away from it. */
function Lines({ text }: { text: string }) {
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current && text) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [text]);
  return (
    <pre
      ref={box}
      className="log"
      role="log"
      aria-label="Log"
      aria-live="off"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < 8;
      }}
    >
      {text.replace(ESCAPES, "")}
    </pre>
  );
}
