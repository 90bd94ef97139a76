import { Argument, Command } from "commander";
import { examples } from "./command.ts";
import { print } from "./output.ts";

// Each script asks `berth complete` for the candidates, and offers file names when there are none.
const SCRIPTS = {
  bash: [
    "_berth() {",
    // biome-ignore lint/suspicious/noTemplateCurlyInString: it is the shell's syntax.
    '  mapfile -t COMPREPLY < <(berth complete -- "${COMP_WORDS[@]:1:COMP_CWORD}")',
    "}",
    "complete -o default -F _berth berth",
  ],
  zsh: [
    "_berth() {",
    // biome-ignore lint/suspicious/noTemplateCurlyInString: as above.
    '  local -a found=(${(f)"$(berth complete -- "${(@)words[2,CURRENT]}")"})',
    "  if (( $#found )); then compadd -a found; else _files; fi",
    "}",
    "compdef _berth berth",
  ],
  fish: ["complete -c berth -a '(berth complete -- (commandline -opc)[2..] (commandline -ct | string collect -a))'"],
};

export const completion = new Command("completion")
  .description("print the script that makes a shell complete berth's commands and flags")
  .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
  .addHelpText("after", examples("source <(berth completion bash)"))
  .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell].join("\n")));

export const complete = new Command("complete")
  .argument("[words...]")
  .action((words: string[], _, { parent }: Command) => {
    for (const candidate of parent ? candidatesFor(parent, words) : []) print(candidate);
  });

/** The completions of the last word, which is the one being typed. */
function candidatesFor(program: Command, words: string[]): string[] {
  const [typed = "", previous] = words.toReversed();
  const command = words
    .slice(0, -1)
    .reduce((at, word) => at.commands.find((one) => one.name() === word) ?? at, program);
  return allCandidates(command, typed, previous).filter((candidate) => candidate.startsWith(typed));
}

function allCandidates(command: Command, typed: string, previous: string | undefined): string[] {
  const help = command.createHelp();
  const options = help.visibleOptions(command);
  const awaitingValue = options.find(
    ({ long, short, required }) => required && previous && [long, short].includes(previous),
  );
  if (awaitingValue) return awaitingValue.argChoices ?? [];
  if (typed.startsWith("-")) return options.flatMap(({ long }) => long ?? []);
  return [
    ...help.visibleCommands(command).map((one) => one.name()),
    ...command.registeredArguments.flatMap(({ argChoices = [] }) => argChoices),
  ];
}
