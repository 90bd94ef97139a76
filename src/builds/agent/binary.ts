import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import type { OrderSource } from "../pod/order.ts";
import { ARCHIVE_LIMITS, unpack } from "./archive.ts";
import { save } from "./download.ts";
import { vacate } from "./paths.ts";
import { callServer } from "./server.ts";
import type { Workshop } from "./workshop.ts";

export async function fetchBinary(shop: Workshop, { asFile }: NonNullable<OrderSource["binary"]>): Promise<void> {
  shop.log.say(`Receiving the source as ${asFile ? `the file ${asFile}` : "an archive"}`);
  const upload = join(shop.scratch, "upload");
  await save(await callServer(shop, "upload"), upload, ARCHIVE_LIMITS.bytes);
  if (asFile) return rename(upload, await vacate(shop.source, asFile));
  await unpack(upload, shop.source);
  await rm(upload);
}
