import { createUnzip } from "node:zlib";
import type { Pace } from "#core/support/pace";
import { matchesBySlice, paced, replaced, STEP_LENGTH, type Steps } from "./scan.ts";

/** How much of one object is unpacked. An object has at most 1.5 MiB, and YAML shrinks about tenfold. */
export const MAX_UNPACKED_BYTES = 64 * 1024 * 1024;
/** A Secret in a chart's file, in a Helm release, in a Secret, takes four. */
export const MAX_ENCODINGS = 8;

/** The escapes of JSON, YAML, shells and properties files, and those of URLs and HTML. */
const ESCAPE = /\\(?:u([\da-f]{4})|x([\da-f]{2})|([nrt/:@\\]))|%([\da-f]{2})|&#(x[\da-f]{2}|\d\d);/gi;
const CONTROLS: Record<string, string> = { n: "\n", r: "\r", t: "\t" };
/** A backslash that ends a line inside a word, and that word. */
const BROKEN_WORD = /\\\r?\n(?<=([^\s\\]{1,500})\\\r?\n)[ \t]*/g;

/** Certificates and keys are most of the base64 in a cluster, and name no image. */
const PEM_BODY = /-----BEGIN [A-Z ]{1,30}-----\s+[A-Za-z\d+/=\s]+(?=-----END )/g;
/** At least twelve bytes, on one line or wrapped. V8 skips ahead for a class that is written out, not for a count. */
const BASE64 = new RegExp(
  String.raw`${"[\\w+/-]".repeat(16)}+(?:\r?\n(?<=[\w+/-]{60}\r?\n)[ \t]*[\w+/-]+(?![\w+/:.-]))*`,
  "g",
);
/** No text starts with these in base64, except for a byte order mark of UTF-16. */
const LEADING_PUNCTUATION = /^(?!\/\/[4-7]|\/v8)[+/-]+/;
const WRAPPED_WIDTHS = [60, 64, 72, 76];
/** Most long words are not base64, and decode to noise. */
const SOME_TEXT = /[ -~\0\n]{8}/;
const ZEROS = /\0+/g;

/** A text with its escapes replaced, and those that this reveals. */
export function* unescaped(escaped: string): Steps<string> {
  let text = escaped;
  // YAML goes on with a broken word, where a shell ends it at the indentation, so both readings count.
  let brokenWords = "";
  for (let depth = 0, length = -1; depth < MAX_ENCODINGS && text.length !== length; depth++) {
    length = text.length;
    if (!["\\", "%", "&#"].some((start) => text.includes(start))) break;
    text = yield* replaced(text, BROKEN_WORD, ([, word = ""]) => {
      brokenWords += ` ${word.replace(ESCAPE, (...match) => characterFor(match))}`;
      return "";
    });
    text = yield* replaced(text, ESCAPE, characterFor);
  }
  return (yield* replaced(text, PEM_BODY, () => "")) + brokenWords;
}

function characterFor([, unit, byte, char, percent, entity]: (string | undefined)[]): string {
  if (char) return CONTROLS[char] ?? char;
  return String.fromCharCode(entity ? Number(`0${entity}`) : Number.parseInt(unit ?? byte ?? percent ?? "", 16));
}

/** Gives what is inside the base64 of a text and of these values, gzip and zlib unpacked: one text for each layer. */
export async function* decodedLayers(text: string, encoded: string[], pace: Pace): AsyncGenerator<string> {
  let room = MAX_UNPACKED_BYTES;
  let values = [...encoded.map((value) => Buffer.from(value, "base64")), ...(await paced(base64In(text), pace))];
  for (let depth = 0; depth < MAX_ENCODINGS && values.length > 0; depth++) {
    const texts: string[] = [];
    for (let bytes of values) {
      for (let times = 0; times < MAX_ENCODINGS && room > 0 && isCompressed(bytes); times++) {
        const unpacked = await unpack(bytes, room);
        if (unpacked.length === 0) break;
        room -= unpacked.length;
        bytes = unpacked;
      }
      // A reference is ASCII, so these two readings find it in UTF-8, in UTF-16 and in binary data.
      const text = bytes.toString("latin1");
      texts.push(
        text,
        text.includes("\0")
          ? await paced(
              replaced(text, ZEROS, () => ""),
              pace,
            )
          : "",
      );
      await pace();
    }
    const layer = await paced(unescaped(texts.join(" \n")), pace);
    yield layer;
    values = await paced(base64In(layer), pace);
  }
}

function* base64In(text: string): Steps<Buffer[]> {
  const values: Buffer[] = [];
  for (const matches of matchesBySlice(text, BASE64)) {
    for (const [run] of matches) {
      const isOneValue = !run.includes("\n") || WRAPPED_WIDTHS.includes(run.search(/\s/));
      for (const value of isOneValue ? [run] : run.split(/\s+/)) {
        const bytes = Buffer.from(value.replace(LEADING_PUNCTUATION, ""), "base64");
        if (isCompressed(bytes) || SOME_TEXT.test(bytes.toString("latin1"))) values.push(bytes);
      }
    }
    if (text.length > STEP_LENGTH) yield;
  }
  return values;
}

function isCompressed([first, second = 0]: Buffer): boolean {
  const isZlib = first === 0x78 && (0x7800 + second) % 31 === 0;
  return isZlib || (first === 0x1f && second === 0x8b);
}

async function unpack(bytes: Buffer, limit: number): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  try {
    for await (const piece of createUnzip({ chunkSize: 256 * 1024 }).end(bytes)) {
      pieces.push(piece);
      size += piece.length;
      if (size >= limit) break;
    }
  } catch {
    // What follows the damage is lost to the object's own readers too.
  }
  return Buffer.concat(pieces);
}
