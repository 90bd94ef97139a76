import type { ObjectName } from "../finding.ts";
import type { Ledger, Source } from "../ledger.ts";
import { imageIn, type Message, observe, podIn } from "../observe.ts";
import { mayBeSame } from "../past.ts";
import { ASKED_PLACES } from "../rules/facts.ts";
import { ABOUT_ANOTHER_CONNECTION, HEDGES, TYPICAL_OF_PULLS, VERBATIM } from "../rules/prose.ts";
import { anyOf } from "../rules/rule.ts";
import { noteHints } from "./hints.ts";
import { timeOfEvent, timeOfLogLine } from "./moments.ts";
import type { Opening, Statement } from "./statements.ts";
import { subjectOfCommand, subjectOfDescription, subjectOfEvent, subjectOfRow } from "./subjects.ts";

const SOURCES: Record<Opening, Source> = {
  command: "command",
  field: "status",
  row: "row",
  prose: "prose",
  event: "event",
  log: "log",
  message: "loose",
  nothing: "loose",
};

const hedge = anyOf(HEDGES);
const verbatim = anyOf(VERBATIM);
const typicalOfPulls = anyOf(TYPICAL_OF_PULLS);
const aboutAnotherConnection = anyOf(ABOUT_ANOTHER_CONNECTION);

/** Reads statements in order, and remembers what the text is speaking of: which pod, container and image. */
export class StatementReader {
  readonly #ledger: Ledger;
  #order = 0;
  /** Ages compare only within one listing. */
  #listing = 0;
  #object?: ObjectName;
  #node?: string;
  #containerImage?: string;
  #hadEvents = false;
  /** The text is what a container printed, whose connections are its own. */
  #isOwnOutput = false;
  /** The last statement that named an image, and whether the outcome of that pull is still to come. */
  #lastNamed?: Pick<Message, "image" | "source" | "object"> & { isOpen: boolean };

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  read({ opening, text }: Statement): void {
    if (opening === "command") {
      this.#turnTo(subjectOfCommand(text));
      this.#isOwnOutput = /^.{0,80}? logs /.test(text);
    }
    if (opening === "field") this.#readField(text);
    const image = imageIn(text);
    noteHints(text, this.#ledger);
    if (image) this.#noteAsked(opening, text, image);

    const message = this.#messageOf(opening, text, image);
    const hasEnded = message !== undefined && observe(message, this.#ledger);
    const isRecord = opening === "log" || opening === "event" || opening === "field";
    if (message && image) this.#lastNamed = { ...message, image, isOpen: !hasEnded && !isRecord };
    else if (this.#lastNamed && (hasEnded || isRecord || opening === "command")) this.#lastNamed.isOpen = false;
  }

  /** Nothing for what is only somebody's guess. */
  #messageOf(opening: Opening, text: string, image: string | undefined): Message | undefined {
    const message: Message = { text, image, source: SOURCES[opening], moment: { order: this.#order++ } };
    this.#place(message, opening);
    message.ownOutput = this.#isOwnOutput && !["event", "row", "field"].includes(opening);
    const last = this.#lastNamed;
    if (last && mayBeSame(last.object, message.object)) message.nearImage = last.image;
    if (!["nothing", "prose", "message", "command"].includes(opening)) return message;

    const isVerbatim = verbatim.test(text);
    if (last?.isOpen && !image && opening !== "command" && (opening !== "prose" || isVerbatim)) {
      if (!isVerbatim && hedge.test(text)) return undefined;
      const pulling = (isVerbatim && !aboutAnotherConnection.test(text)) || undefined;
      return { ...message, source: last.source === "prose" ? "loose" : last.source, image: last.image, pulling };
    }
    if (opening === "nothing" || opening === "prose") {
      if (!isVerbatim && !image && hedge.test(text)) return undefined;
      message.doubtful = !isVerbatim && (!image || opening === "prose");
      if (opening === "prose" && !isVerbatim) return { ...message, pulling: false };
    }
    if (this.#isOwnOutput || !typicalOfPulls.test(text) || aboutAnotherConnection.test(text)) return message;
    return { ...message, pulling: true, doubtful: !image && !/\/v2\/|pull/i.test(text) };
  }

  /** Adds when the statement was made, and of what. */
  #place(message: Message, opening: Opening): void {
    const { text, moment } = message;
    if (opening === "log") Object.assign(moment, timeOfLogLine(text));
    if (opening === "row") message.object = subjectOfRow(text);
    if (opening === "field")
      Object.assign(message, { object: this.#object, image: message.image ?? this.#containerImage });
    if (opening === "event") {
      const named = subjectOfEvent(text);
      if (!named && text.includes("Successfully assigned")) this.#object = podIn(text) ?? this.#object;
      message.object = named ?? this.#object;
      Object.assign(moment, timeOfEvent(text, this.#listing));
    }
  }

  #noteAsked(opening: Opening, text: string, image: string): void {
    // A log has the pulls of every pod.
    const isOfThisPod = opening !== "log" && /ulling image "|already present/.test(text);
    const asked = imageIn(text, ASKED_PLACES) ?? (isOfThisPod ? image : undefined);
    if (asked) this.#ledger.addHint({ is: "asked", image: asked, object: subjectOfEvent(text) });
  }

  #readField(text: string): void {
    const [, key = "", value = ""] = /^"?([\w ]{1,12})"?: ?["']?([^\s"',]{0,400})/.exec(text) ?? [];
    // An empty field is followed by the next one's name.
    const isGiven = value !== "" && !value.endsWith(":");
    switch (key) {
      case "Name": {
        const subject = subjectOfDescription(text);
        if (subject)
          this.#turnTo(this.#object?.name === subject.name ? { ...subject, kind: this.#object.kind } : subject);
        break;
      }
      case "Events":
        if (this.#hadEvents) this.#turnTo(undefined);
        this.#hadEvents = true;
        break;
      case "Node":
      case "nodeName":
        this.#node = value.split("/")[0];
        break;
      case "Image":
      case "image":
        this.#containerImage = isGiven ? value : undefined;
        if (isGiven) this.#ledger.addHint({ is: "asked", image: value, object: this.#object });
        break;
      case "Image ID":
      case "imageID":
        if (value.includes("@")) this.#ledger.addHint({ is: "running", image: value, node: this.#node });
        break;
    }
    const code = /(?:Exit Code|exitCode"?): (\d{1,3})\b/.exec(text)?.[1];
    if (code) this.#ledger.addHint({ is: "exit", code: Number(code), object: this.#object });
  }

  #turnTo(object: ObjectName | undefined): void {
    this.#object = object;
    this.#node = this.#containerImage = undefined;
    this.#hadEvents = false;
    this.#listing++;
  }
}
