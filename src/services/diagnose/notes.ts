import { nearest } from "#core/support/nearest";
import { mayBeSame } from "./active-faults.ts";
import { baseName, isShortName, normalizeImage } from "./image-names.ts";
import type { CauseGroup, Observations } from "./observations.ts";

const EXIT_CODES: Record<number, string> = {
  0: "its command ran to its end, and a pod of this kind must keep running",
  126: "its command is not executable",
  127: "its command was not found",
  137: "it was killed, and nothing here says that memory was the reason; a failing liveness probe does the same",
  139: "it crashed with a segmentation fault",
  143: "it was asked to stop",
};

/** What the rest of the input adds to a cause. */
export function notesOn(group: CauseGroup, observed: Observations): string[] {
  const { cause, image, elsewhere, roots } = group;
  const notes: string[] = [];
  const reasons = roots.map(({ cause }) => cause);
  if (elsewhere) notes.push(`An image of that name is at ${elsewhere}.`);
  else if (image && isShortName(image) && cause === "repository-not-found-or-denied") {
    notes.push(
      "The name has no registry, so the node chose one, as a rule Docker Hub. If the image is elsewhere, name it in full.",
    );
  }
  const tags = image && reasons.includes("tag-not-found") ? nearTags(image, observed) : [];
  if (tags.length > 0) notes.push(`The nearest tags that the input shows: ${tags.join(", ")}.`);

  const digest = image?.split("@")[1];
  const cached = digest && observed.hints("running").find((hint) => hint.image.endsWith(digest));
  if (cached) {
    const where = cached.node ? `node ${cached.node}` : "another node";
    notes.push(
      `The same digest still runs on ${where}, from its cache. Keep that node: the image can be pushed back from it.`,
    );
  }
  if (cause === "crash-loop") {
    const exit = observed.hints("exit").findLast(({ object }) => roots.some((root) => mayBeSame(root.object, object)));
    const meaning = exit && EXIT_CODES[exit.code];
    if (exit) notes.push(`The last exit code was ${exit.code}${meaning ? `: ${meaning}` : ""}.`);
  }
  if (observed.overflowed) notes.push("The input has more failures than are listed.");
  return notes;
}

function nearTags(image: string, observed: Observations): string[] {
  const wanted = normalizeImage(image)?.tag ?? "latest";
  const isSameName = (other: string | undefined) => !other || baseName(other) === baseName(image);
  const listed = observed.hints("tag").flatMap(({ tag, repository }) => (isSameName(repository) ? tag : []));
  const failed = new Set(observed.faults.map((fault) => fault.image));
  const others = observed.hints("mentioned").filter((hint) => isSameName(hint.image) && !failed.has(hint.image));
  const mentioned = others.flatMap((hint) => /\/[^:@]*:([^@]+)/.exec(hint.image)?.[1] ?? []);
  return nearest(wanted, new Set([...listed, ...mentioned].filter((tag) => tag !== wanted)));
}
