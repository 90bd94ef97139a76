const MASK = "***";
const SECRET_NAME =
  "(?:password|passwd|pwd|token|secret[_-]?(?:access[_-]?)?key|(?:client|api|app|aws)[_-]?secret|(?:api|access|account|private)[_-]?key(?:[_-]?id)?|credentials?|signature|\\bsig|\\bverify|hmac|\\bauth|dockerconfigjson|dockercfg|key-data)";

/** Each pattern's first group stays, and the rest is masked. */
const CREDENTIALS = [
  /(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----)[^-]*/g,
  /(\/\/[^\s/:@"]{0,200}:)[^\s"]{1,2000}(?=@(?!sha\d))/g,
  /(\/\/)[^\s/:@"]{16,2000}(?=@(?!sha\d))/g,
  /((?:^|[\s"'=])[\w.%+-]{1,200}:)[^\s"/@]{1,2000}(?=@(?!sha\d)[\w-]{1,63}[.:/])/g,
  /(\b(?:Bearer|Basic) )(?!realm|auth|token\b)[\w.~+/=-]{8,}/g,
  /(Authorization"?[:=] ?\[?"?(?:\w{1,12} )?)(?=\S{0,200}[\d=])[\w.~+/=-]{8,}/gi,
  /(--[\w-]{0,20}(?:password|token|creds|api-key)[= ]|\blogin .{0,200}?-p[ =]?| (?:-u|--user)[ =]?["']?[^\s:]{1,200}:)(?:"[^"]*"|'[^']*'|\S+)/g,
  new RegExp(`((?:${SECRET_NAME}|secret|_pass)=)(?:"[^"]*"|'[^']*'|[^\\s&"']+)`, "gi"),
  new RegExp(`(${SECRET_NAME}["'] ?: ?["'])[^"']+`, "gi"),
  // Errors read "oauth token: unexpected status", so after a colon only a value that is not a plain word is masked.
  new RegExp(`(${SECRET_NAME}: ["']?)(?![a-z]{1,15}\\b[ :,]|\\d{3}\\b)[^\\s"']+`, "gi"),
  /((?<!\/|(?:or|and|invalid) )password: )\S+/gi,
  /()\b(?:eyJ[\w-]{8,}(?:\.[\w-]+){0,2}|sha256~[\w-]{20,}|(?:gh[pousr]_|github_pat_|glpat-|dckr_pat_|ya29\.)[\w.-]{10,}|A[KS]IA[A-Z\d]{16})/g,
];

/** Text from an input, without its credentials and without characters that steer a terminal. */
export function safeText(text: string): string {
  const plain = text.replace(/[\p{Cf}\p{Cs}]/gu, "").replace(/[\p{Cc}\s]+/gu, " ");
  return CREDENTIALS.reduce((masked, pattern) => masked.replace(pattern, `$1${MASK}`), plain).trim();
}

const EXCERPT_LENGTH = 600;
const HEAD_LENGTH = 200;

/** A message made safe to show. A long one is cut to its beginning and the words around `at`. */
export function excerpt(message: string, at = 0): string {
  const text = safeText(message);
  if (text.length <= EXCERPT_LENGTH) return text;
  const rest = EXCERPT_LENGTH - HEAD_LENGTH;
  const start = Math.min(safeText(message.slice(0, at)).length - rest / 4, text.length - rest);
  if (start <= HEAD_LENGTH) return `${text.slice(0, EXCERPT_LENGTH)}…`;
  const ending = start + rest < text.length ? "…" : "";
  return `${text.slice(0, HEAD_LENGTH)} … ${text.slice(start, start + rest)}${ending}`;
}

export function sentence(clause: string): string {
  return safeText(`${clause.charAt(0).toUpperCase()}${clause.slice(1).replace(/\.$/, "")}.`);
}
