import { badRequest } from "#runtime/api/errors";

const [VARINT, BYTES] = [0, 2];

/** The strings and nested messages of a protobuf message, by field number. Integers are skipped. */
export function protobufFields(message: Buffer = Buffer.alloc(0)): Map<number, Buffer> {
  const malformed = () => badRequest("the request is not valid protobuf");
  let at = 0;
  function varint(): number {
    for (let value = 0, scale = 1; scale <= 2 ** 63; scale *= 128) {
      const byte = message[at++];
      if (byte === undefined) break;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw malformed();
  }

  const fields = new Map<number, Buffer>();
  while (at < message.length) {
    const [tag, size] = [varint(), varint()];
    if (tag % 8 === VARINT) continue;
    if (tag % 8 !== BYTES || at + size > message.length) throw malformed();
    fields.set(Math.floor(tag / 8), message.subarray(at, at + size));
    at += size;
  }
  return fields;
}
