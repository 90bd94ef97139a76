import type { SampleReporter } from "#operations/sample/client";
import { print } from "./output.ts";
import { describePrune } from "./prune-report.ts";

export function terminalReporter(): SampleReporter {
  let steps = 0;
  const say = (text: string) => print(text.replace(/^(?=.)/gm, "   "));
  return {
    say,
    step: (text) => print(`\n${++steps}. ${text}`),
    command: (line) => say(`$ ${line}`),
    pruned: (report, what) => say(describePrune(report, what)),
  };
}
