import { readFile } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { hasCode } from "#core/support/errors";
import { sendText } from "#core/support/http";

/** The folder of the built pages. The path works both from `src` and from `dist`. */
export const BUILT_PAGES = fileURLToPath(new URL("../../../dist/web", import.meta.url));

const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
};
const SUFFIXES = { br: ".br", gzip: ".gz", identity: "" };
const ASSET = /^\/assets\/\w[\w.-]*$/;

/** An asset, or for any other path the one page, whose script reads the path. */
export async function sendAsset(
  folder: string,
  path: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const isAsset = path.startsWith("/assets/");
  const file = join(folder, isAsset ? path : "index.html");
  const type = TYPES[extname(file)];
  const accepted = (request.headers["accept-encoding"] ?? "").split(/\s*,\s*/);
  const mayServe = type && (!isAsset || ASSET.test(path));
  for (const [encoding, suffix] of mayServe ? Object.entries(SUFFIXES) : []) {
    const body = !suffix || accepted.includes(encoding) ? await readBuilt(file + suffix) : undefined;
    if (!body) continue;
    response.writeHead(200, {
      "content-type": type,
      "content-length": body.length,
      ...(suffix && { "content-encoding": encoding }),
      // An asset's name has its hash.
      "cache-control": isAsset ? "public, max-age=31536000, immutable" : "no-cache",
      vary: "accept-encoding",
    });
    return void response.end(body);
  }
  sendText(response, 404, isAsset ? "there is no such file" : "the console has not been built; run npm run build");
}

function readBuilt(file: string): Promise<Buffer | undefined> {
  return readFile(file).catch((error: unknown) =>
    hasCode(error, "ENOENT", "ENAMETOOLONG") ? undefined : Promise.reject(error),
  );
}
