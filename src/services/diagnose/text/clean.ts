import { beginsRecord } from "./statements.ts";

const ENTITIES: Record<string, string> = {
  quot: '"',
  "#34": '"',
  "#39": "'",
  apos: "'",
  lt: "<",
  gt: ">",
  amp: "&",
  nbsp: " ",
};
const ESCAPES: Record<string, string> = { n: "\n", r: "", t: " " };

/** ESC, and the ways in which logs and editors spell it. */
const ESC = String.raw`(?:\x1b|\\{1,4}(?:u001[bB]|x1[bB]|033|e)|\^\[|#033|\ufffd|␛)`;
const TERMINAL_CODE = new RegExp(
  String.raw`${ESC}\[[\d;?]{0,40}[A-Za-z]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\[[01];[349]\dm|\[(?:0|[39]\d)m(?![\]\d])`,
  "g",
);

const QUOTATION = /^ {0,8}(?:> ?){1,8}/gm;

/** Undoes what terminals, quoting, chat and Markdown do to a program's output. Words end up one space apart. */
export function clean(pasted: string): string {
  const lines = pasted.replace(TERMINAL_CODE, "").replace(/\r\n?/g, "\n").replace(QUOTATION, "");
  return withoutMarkup(unescaped(unwrapLines(lines).split("\n").map(unwrapInJsonString).join("\n")))
    .replace(/\p{Cf}/gu, "")
    .replace(/[^\P{Cc}\n]|[\u00a0|│┃]/gu, " ")
    .replace(/ {2,}/g, " ")
    .replace(/ \n ?|\n /g, "\n");
}

/** A message that has passed through Go, JSON, YAML and HTML has been quoted by each. */
function unescaped(text: string): string {
  return text
    .replace(/\\\n {0,40}\\?/g, "")
    .replace(/\\{1,32}(?:u(00[\da-fA-F]{2})|([nrt"'/_*[\]().#-]))/g, (_, code, letter) =>
      code ? String.fromCharCode(Number.parseInt(code, 16)) : (ESCAPES[letter] ?? letter),
    )
    .replace(/&(quot|#34|#39|apos|lt|gt|amp|nbsp);/g, (_, name) => ENTITIES[name] ?? "")
    .replace(/[“”„«»]|""(?=\w)|(?<=\w)""/g, '"')
    .replace(/[‘’]|(?<=[a-z])''(?=[a-z])/g, "'");
}

function withoutMarkup(text: string): string {
  return text
    .replace(/```(?:[a-z]{1,12}$)?|~~~|<\/?(?:pre|details|summary)>/gm, "\n\n")
    .replace(/<br ?\/?>/g, "\n")
    .replace(/<https?:[^\s|<>]{1,400}\|([^\s<>]{1,400})>|\[([^\s[\]]{1,400})\]\(https?:[^\s()]{1,400}\)/g, "$1$2")
    .replace(/(?<!\*)\*\*(?!\*)|`|<\/?code>/g, "");
}

const MIN_TERMINAL_WIDTH = 40;
const USUAL_TERMINAL_WIDTH = 80;

function unwrapLines(text: string): string {
  return text.split("\n\n").map(unwrapParagraph).join("\n\n");
}

/** What a terminal has wrapped may since have been put in a JSON string, which hides how long its lines are. */
function unwrapInJsonString(line: string): string {
  if (!line.includes("\\n")) return line;
  const [key = ""] = /^[^\\]{0,200}?": ?"|^"/.exec(line) ?? [];
  const value = line.slice(key.length).replace(/"[,}\]]{0,3}$/, "");
  const shown = value.replace(/\\(["\\nrt])/g, (_, letter) => ESCAPES[letter] ?? letter);
  const whole = unwrapLines(shown);
  return whole === shown ? line : key + whole;
}

/** A terminal breaks lines in the middle of a word. That shows as full lines with more after them, and none longer. */
function unwrapParagraph(paragraph: string): string {
  const lines = paragraph.split("\n");
  const width = lines.reduce((most, line) => Math.max(most, line.length), 0);
  if (width < MIN_TERMINAL_WIDTH) return paragraph;
  const continues = (line: string, at: number) => {
    const next = lines[at + 1];
    // The rows of a log or a table may be equally long too.
    return !!next && !next.startsWith(line.slice(0, 3)) && !beginsRecord(next);
  };
  const isBroken = (line: string, at: number) => line.length === width && continues(line, at);
  // An editor leaves a line short when the next word does not fit, and then its full lines end with a word too.
  const isBrokenAtSpace = (line: string, at: number) =>
    line.length < width &&
    line.length + (/^\S*/.exec(lines[at + 1] ?? "")?.[0].length ?? 0) >= width &&
    continues(line, at);
  const broken = lines.filter(isBroken).length;
  if (broken < (width === USUAL_TERMINAL_WIDTH ? 1 : 2) || lines.filter(isBrokenAtSpace).length >= broken)
    return paragraph;
  return lines.map((line, at) => (isBroken(line, at) || at === lines.length - 1 ? line : `${line}\n`)).join("");
}
