/** Values by name. One that is absent is unset. */
export type Scope = ReadonlyMap<string, string>;

const NAME = /^(?:\d|\w+)/;
const BRACED = /^\{(\w+)(:?[-+?]|##?|%%?|\/[/#%]?|(?=\}))/;

/** A word of a Dockerfile without its quotes, and with its variables replaced. What cannot be read stays as it is. */
export function expand(word: string, scope: Scope): string {
  let at = 0;

  function readUntil(stops: string, isQuoted = false): string {
    let text = "";
    while (at < word.length && !stops.includes(word.charAt(at))) {
      const char = word.charAt(at++);
      if (char === "$") text += readVariable();
      else if (char === "\\") text += word.charAt(at++);
      else if (char === '"') text += readThrough('"', true);
      else if (char === "'" && !isQuoted) text += readLiteral();
      else text += char;
    }
    return text;
  }

  function readThrough(stop: string, isQuoted = false): string {
    const text = readUntil(stop, isQuoted);
    at++;
    return text;
  }

  function readLiteral(): string {
    const [text = ""] = word.slice(at).split("'", 1);
    at += text.length + 1;
    return text;
  }

  function readVariable(): string {
    const [start, name = start, operator] = word.slice(at).match(BRACED) ?? word.slice(at).match(NAME) ?? [];
    if (!start || !name) return "$";
    at += start.length;
    const value = scope.get(name);
    if (operator === undefined) return value ?? "";
    if (!operator.startsWith("/")) return modify(value, operator, readThrough("}"));
    const pattern = readUntil("/}");
    return replace(value ?? "", operator, pattern, word.charAt(at++) === "/" ? readThrough("}") : "");
  }

  return readUntil("");
}

function modify(value: string | undefined, operator: string, operand: string): string {
  const text = value ?? "";
  const isSet = operator.startsWith(":") ? text !== "" : value !== undefined;
  if (operator.endsWith("-")) return isSet ? text : operand;
  if (operator.endsWith("+")) return isSet ? operand : "";
  if (operator === "#") return text.replace(new RegExp(`^${patternOf(operand, ".*?")}`), "");
  if (operator === "##") return text.replace(new RegExp(`^${patternOf(operand)}`), "");
  if (operator === "%") return text.replace(new RegExp(`^(.*)${patternOf(operand)}$`), "$1");
  if (operator === "%%") return text.replace(new RegExp(`${patternOf(operand)}$`), "");
  return text;
}

function replace(text: string, operator: string, glob: string, replacement: string): string {
  const pattern = `${operator === "/#" ? "^" : ""}${patternOf(glob)}${operator === "/%" ? "$" : ""}`;
  return text.replace(new RegExp(pattern, operator === "//" ? "g" : ""), () => replacement);
}

function patternOf(glob: string, star = ".*"): string {
  return glob.replace(/[^\w]/g, (char) => (char === "*" ? star : char === "?" ? "." : `\\${char}`));
}
