export function isPostgresUrl(text: string): boolean {
  return /^postgres(ql)?:\/\//.test(text);
}

/** An "@" past the host means a password with an unescaped "/", "?" or "#", part of which would pass for the host. */
export function isWellFormed(url: string): boolean {
  if (!isPostgresUrl(url) || !URL.canParse(url)) return false;
  const { pathname, search, hash } = new URL(url);
  return !`${pathname}${search}`.includes("@") && !hash;
}

/** The URL as it may be shown. A password can be in its query too. */
export function withoutSecrets(url: string): string {
  const { protocol, host, pathname } = new URL(url);
  return `${protocol}//${host}${pathname}`;
}

/** The URL with other paths for the certificates and the key that it names. */
export function withFilesRenamed(text: string, rename: (file: string) => string): string {
  const url = new URL(text);
  const files = [...url.searchParams].filter(([name]) => ["sslrootcert", "sslcert", "sslkey"].includes(name));
  for (const [name, file] of files) url.searchParams.set(name, rename(file));
  return files.length > 0 ? url.href : text;
}
