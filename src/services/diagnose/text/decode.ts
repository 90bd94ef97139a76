import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { Failure } from "#core/support/errors";

export type TextInput = string | Uint8Array | AsyncIterable<Uint8Array | string> | Iterable<Uint8Array | string>;

const SAMPLE_BYTES = 4096;
const SLICE_BYTES = 1 << 20;

/** The text of an input in UTF-8, or UTF-16 with a byte order mark, piece by piece. Refuses what is not text. */
export async function* decoded(input: TextInput): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let head = Buffer.alloc(0);
  for await (const bytes of slicesOf(input)) {
    if (decoder) {
      yield decoder.decode(bytes, { stream: true });
      continue;
    }
    head = Buffer.concat([head, bytes]);
    if (head.length < SAMPLE_BYTES) continue;
    decoder = decoderFor(head.subarray(0, SAMPLE_BYTES));
    yield decoder.decode(head, { stream: true });
  }
  yield decoder ? decoder.decode() : decoderFor(head).decode(head);
}

async function* slicesOf(input: TextInput): AsyncGenerator<Uint8Array> {
  for await (const piece of typeof input === "string" || input instanceof Uint8Array ? [input] : input) {
    const bytes = typeof piece === "string" ? Buffer.from(piece) : piece;
    for (let at = 0; at < bytes.length; at += SLICE_BYTES) yield bytes.subarray(at, at + SLICE_BYTES);
  }
}

function decoderFor(sample: Buffer): InstanceType<typeof TextDecoder> {
  if (sample[0] === 0x1f && sample[1] === 0x8b)
    throw new Failure("the input is compressed; try: zcat FILE | berth why -");
  const encoding = getBOMEncoding(sample) ?? "utf-8";
  const text = new TextDecoder(encoding).decode(sample);
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are what text does not hold
  const strange = text.match(/[\x00-\x06\x0e-\x1a\ufffd]/g)?.length ?? 0;
  if (strange > text.length / 10) {
    throw new Failure("the input is binary, not text; give the output of `kubectl describe pod` or `journalctl`");
  }
  return new TextDecoder(encoding);
}
