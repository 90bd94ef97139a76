import { createHash } from "node:crypto";

export const DIGEST_ALGORITHMS = ["sha256", "sha512"] as const;
export type DigestAlgorithm = (typeof DIGEST_ALGORITHMS)[number];
export type Digest = `${DigestAlgorithm}:${string}`;

export const DIGEST_PATTERN = "sha256:[a-f0-9]{64}|sha512:[a-f0-9]{128}";
const DIGEST = new RegExp(`^(?:${DIGEST_PATTERN})$`);

export function isDigest(text: string): text is Digest {
  return DIGEST.test(text);
}

export function algorithmOf(digest: Digest): DigestAlgorithm {
  return digest.startsWith("sha512") ? "sha512" : "sha256";
}

export function digestOf(content: Uint8Array | string, algorithm: DigestAlgorithm = "sha256"): Digest {
  return `${algorithm}:${createHash(algorithm).update(content).digest("hex")}`;
}

export function digestsOf(items: { digest: Digest }[]): Digest[] {
  return items.map(({ digest }) => digest);
}

/** Enough of a digest for people to tell images apart. */
export function shortDigest(digest: string): string {
  return digest.slice(0, "sha256:".length + 12);
}
