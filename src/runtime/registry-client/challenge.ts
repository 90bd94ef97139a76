/** What a registry asks for in `WWW-Authenticate`. */
export type Challenge = { scheme: "basic" } | { scheme: "bearer"; realm: string; service?: string };

export function parseChallenge(header: string | string[] | undefined): Challenge | undefined {
  const text = [header ?? []].flat().join(", ");
  const bearer = text.match(/(?:^|,)\s*bearer\s+(.*)/i)?.[1] ?? "";
  const parameter = (name: string) => {
    const pairs = bearer.matchAll(/(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]+))/g);
    const [, , quoted, bare] = [...pairs].find(([, key]) => key?.toLowerCase() === name) ?? [];
    return quoted?.replace(/\\(.)/g, "$1") ?? bare;
  };
  const realm = parameter("realm");
  if (realm) return { scheme: "bearer", realm, service: parameter("service") };
  return /(?:^|,)\s*basic\b/i.test(text) ? { scheme: "basic" } : undefined;
}
