import { groupBy } from "#core/support/collections";
import type { Finding, ObjectName } from "./finding.ts";

const OBJECTS_SHOWN = 5;
const FINDINGS_SHOWN = 10;
const INDENT = " ".repeat(12);

/** Findings as a person reads them, those of one cause together. */
export function describeFindings(findings: Finding[], width = 100): string {
  const ordered = [...groupBy(findings, ({ cause }) => cause).values()].flat();
  const shown = ordered.slice(0, FINDINGS_SHOWN).map((finding, at) => {
    return describeFinding(finding, findings.length > 1 ? `${at + 1}. ` : "", width);
  });
  const left = findings.length - shown.length;
  return [...shown, ...(left > 0 ? [`And ${left} more; -o json lists them all.`] : [])].join("\n\n\n");
}

function describeFinding(finding: Finding, number: string, width: number): string {
  const { cause, confidence, summary, image, affected, chain, evidence, notes, advice, fix } = finding;
  const paragraph = (text: string, hanging = "") =>
    wrap(text, width - INDENT.length - hanging.length).map((line, at) => (at ? hanging : "") + line);
  const isGuess = confidence === "likely" && cause !== "unknown";
  return [
    wrap(number + summary, width).join("\n"),
    "",
    ...section("Cause", [`${cause}${isGuess ? " (likely)" : ""}`]),
    ...section("Image", image ? [image] : []),
    ...section("Affects", affected.length > 0 ? paragraph(listOf(affected)) : []),
    ...section("Chain", chain.length > 1 ? chain.flatMap((link, at) => paragraph(at ? `→ ${link}` : link, "  ")) : []),
    ...section(
      "Evidence",
      evidence.flatMap((line) => paragraph(`> ${line}`, "  ")),
    ),
    ...section(
      "Note",
      notes.flatMap((note) => paragraph(note)),
    ),
    ...section("Next", paragraph(advice)),
    "",
    `${INDENT}${fix}`,
  ].join("\n");
}

function section(title: string, lines: string[]): string[] {
  return lines.map((line, at) => (at ? INDENT : `  ${title}`.padEnd(INDENT.length)) + line);
}

function listOf(objects: ObjectName[]): string {
  const names = objects
    .slice(0, OBJECTS_SHOWN)
    .map(({ kind, name, namespace }) => `${kind.toLowerCase()} ${namespace ? `${namespace}/` : ""}${name}`);
  return names.join(", ") + (objects.length > names.length ? ` and ${objects.length - names.length} more` : "");
}

/** Breaks only at spaces, so that a name can be copied whole. */
function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + word.length < width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}
