// An endpoint such as /readyz that fails lists every check, and marks the failed ones with a minus.

const MAX_EXCERPT = 500;

/** The checks that a reply, or an error that quotes one, names as failed. */
export function failedChecks(text: string): string[] {
  return [...text.matchAll(/\[-\](.*)/g)].map(([, check = ""]) => check);
}

/** What an error quotes of a reply in plain text. The API server's passed checks alone would fill it. */
export function excerptOf(reply: string): string {
  const failed = failedChecks(reply).map((check) => `[-]${check}`);
  return (failed.join("\n") || reply.trim()).slice(0, MAX_EXCERPT);
}
