export function toBase64(text: string): string {
  return Buffer.from(text).toString("base64");
}

export function fromBase64(encoded: string): string {
  return Buffer.from(encoded, "base64").toString();
}
