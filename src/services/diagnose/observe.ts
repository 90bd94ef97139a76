import { classifyMessage, forImage } from "./classify.ts";
import { isImageCause, type ObjectName } from "./finding.ts";
import { baseName } from "./image-names.ts";
import type { Fault, Ledger } from "./ledger.ts";
import {
  ABOUT_THE_SANDBOX,
  IMAGE_PLACES,
  NEXT_ATTEMPT,
  NOT_THE_LAST_WORD,
  POD_PLACES,
  PROGRESS,
} from "./rules/facts.ts";
import { anyOf } from "./rules/rule.ts";

/** One message on one line, with what its surroundings say about it. */
export interface Message
  extends Pick<Fault, "text" | "source" | "moment" | "object" | "image" | "nearImage" | "doubtful" | "ownOutput"> {
  /** Whether it is about a pull, where its own words are not to decide. */
  pulling?: boolean;
}

const aboutTheSandbox = anyOf(ABOUT_THE_SANDBOX);
const notTheLastWord = anyOf(NOT_THE_LAST_WORD);
const progressRules = PROGRESS.map((rule) => ({ ...rule, when: anyOf(rule.when) }));

/** Enters the fault or the progress that a message shows. Returns whether it tells how something ended. */
export function observe(message: Message, ledger: Ledger): boolean {
  const { text, moment } = message;
  const at = startOfSuccessfulAttempt(message);
  if (at === undefined) return enter(message, ledger);
  enter({ ...message, text: text.slice(0, at), moment: { ...moment, order: moment.order - 0.5 } }, ledger);
  return enter({ ...message, text: text.slice(at) }, ledger);
}

/** A search of several registries is one message, in which the failures may be followed by a success. */
function startOfSuccessfulAttempt({ text, image }: Message): number | undefined {
  const at = text.lastIndexOf(NEXT_ATTEMPT);
  if (!image || at === text.indexOf(NEXT_ATTEMPT)) return undefined;
  const last = text.slice(at);
  const hasSucceeded = progressIn(last)?.passed === "pull" && !classifyMessage(last);
  return hasSucceeded && baseName(imageIn(last) ?? "") === baseName(image) ? at : undefined;
}

function progressIn(text: string): (typeof progressRules)[number] | undefined {
  return progressRules.find(({ when }) => when.test(text));
}

function enter(message: Message, ledger: Ledger): boolean {
  const { text, source, moment, image, nearImage, pulling } = message;
  const verdict = classifyMessage(text, { pulling });
  if (!verdict) {
    const rule = source === "prose" ? undefined : progressIn(text);
    if (!rule) return false;
    const { passed, ofOneContainer } = rule;
    const object = message.object ?? podIn(text);
    const isOfImage = passed === "pull" || passed === "sandbox";
    ledger.addProgress({ text, source, moment, object, passed, ofOneContainer, image: isOfImage ? image : undefined });
    return passed !== "sandbox";
  }
  const isPull = verdict.stage === "pull" && verdict.cause !== "pull-secret-missing";
  const doubtful = message.doubtful || notTheLastWord.test(text);
  ledger.addFault({
    ...forImage(verdict, image ?? nearImage),
    ...((isPull || verdict.stage === "run" || (verdict.stage === "create" && isImageCause(verdict.cause))) && {
      image,
      nearImage,
    }),
    text,
    source,
    moment,
    object: message.object ?? podIn(text),
    doubtful,
    ownOutput: message.ownOutput,
    likely: verdict.likely || doubtful,
    sandbox: isPull && aboutTheSandbox.test(text),
  });
  return !verdict.symptom;
}

const MAX_WRAPS = 4;

export function imageIn(text: string, places = IMAGE_PLACES): string | undefined {
  for (const place of places) {
    const found = place.exec(text)?.slice(1).find(Boolean);
    if (!found) continue;
    if (/invalid reference format|InvalidImageName|apply default image tag/.test(text)) return found;
    // Wrapping puts a space or two into a name. With more, the closing quote was lost and this is another's.
    const parts = found.split(" ");
    if (parts.length <= MAX_WRAPS) return parts.join("").replace(/[.:,;)]{1,4}$/, "");
  }
  return undefined;
}

export function podIn(text: string): ObjectName | undefined {
  for (const place of POD_PLACES) {
    const { name, namespace } = place.exec(text)?.groups ?? {};
    if (name) return { kind: "Pod", name, namespace };
  }
  return undefined;
}
