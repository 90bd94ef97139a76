import { randomInt } from "node:crypto";
import { Failure } from "#core/support/errors";

const DIGITS = "0123456789";
/** A range such as a-Z runs along this text, as in OpenShift. */
const ALPHANUMERIC = `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ${DIGITS}`;
const CLASSES: Record<string, string> = {
  "\\w": `${ALPHANUMERIC}_`,
  "\\d": DIGITS,
  "\\a": ALPHANUMERIC,
  "\\A": "~!@#$%^&*()-_+={}[]\\|<,>.?/\"';:`",
};
const MAX_LENGTH = 255;
const MAX_EXPRESSION_LENGTH = 1024;

const GENERATOR = /\[((?:\\.|[^\\[\]])+)\]\{(\d+)\}/gu;
const MEMBER = /\\.|.-[^\\]|./gsu;
/** What a regular expression would expand: a count, a class with a range or a repetition, or an escape such as \w. */
const UNEXPANDED = /\{[\s,]*\d[\s\d,]*\}|\[[^\]]*\w-\w|\][{+*?]|\\[wdaA]/;

/**
 * The expression with each `[class]{n}` replaced by n random characters. They become passwords, so they are secure, and
 * an expression is refused if a part that was meant to be random would come out as it is.
 */
export function generate(expression: string): string {
  if (expression.length > MAX_EXPRESSION_LENGTH)
    throw new Failure(`may have at most ${MAX_EXPRESSION_LENGTH} characters`);
  const fixedText = expression.replace(GENERATOR, " ");
  const [unexpanded] = UNEXPANDED.exec(fixedText) ?? [];
  if (unexpanded) throw new Failure(`"${unexpanded}" is not part of a [class]{length}, such as [a-zA-Z0-9]{16}`);
  if (fixedText === expression) {
    throw new Failure('"from" has no [class]{length}, such as [a-zA-Z0-9]{16}; a fixed text belongs in "value"');
  }
  return expression.replace(GENERATOR, (_, members: string, count: string) => {
    const length = Number(count);
    if (length < 1 || length > MAX_LENGTH) throw new Failure(`the length ${count} is not between 1 and ${MAX_LENGTH}`);
    if (members.startsWith("^"))
      throw new Failure("a class that begins with ^ is not supported; write \\^ for the sign");
    const alphabet = [...new Set(members.replace(MEMBER, charactersOf))];
    return Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join("");
  });
}

function charactersOf(member: string): string {
  const [, single] = /^(?:\\(?![a-z\d]))?(.)$/isu.exec(member) ?? [];
  const characters = single ?? CLASSES[member] ?? rangeOf(member);
  if (!characters) throw new Failure(`"${member}" is not a range, nor one of ${Object.keys(CLASSES).join(", ")}`);
  return characters;
}

/** The characters of a range such as a-z. Empty if it is no range, or runs backwards. */
function rangeOf(member: string): string {
  const [, first, last] = /^([a-z\d])-([a-z\d])$/i.exec(member) ?? [];
  return first && last ? ALPHANUMERIC.slice(ALPHANUMERIC.indexOf(first), ALPHANUMERIC.indexOf(last) + 1) : "";
}
