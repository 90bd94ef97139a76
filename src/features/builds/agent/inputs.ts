import { mkdir, symlink, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import type { OrderSource } from "../pod/order.ts";
import type { Buildah } from "./buildah.ts";
import { clearPath, resolveInside } from "./paths.ts";
import { SECRET_MOUNTS } from "./secret-access.ts";
import type { Workspace } from "./workspace.ts";

/** A key of one of the source's Secrets or ConfigMaps. */
export interface InputFile {
  /** Its destination, relative to the build's directory. */
  path: string;
  content: Buffer;
  /** For a Secret: where RUN steps see it. */
  mountedAt?: string;
}

export async function readInputFiles(workspace: Workspace): Promise<InputFile[]> {
  const files: InputFile[] = [];
  for (const kind of ["configMaps", "secrets"] as const) {
    for (const { name, destinationDir = "" } of workspace.job.order.source[kind] ?? []) {
      for (const [key, content] of await workspace.require(kind, name)) {
        const mountedAt = kind === "secrets" ? join(SECRET_MOUNTS, name, key) : undefined;
        if (mountedAt) workspace.log.keepSecret(content.toString());
        files.push({ path: join(destinationDir, key), content, mountedAt });
      }
    }
  }
  return files;
}

/** A Secret's key becomes a link to its mount, so that RUN steps can read it and no layer has it. */
export async function placeInputFile(root: string, { path, content, mountedAt }: InputFile): Promise<void> {
  const target = await clearPath(root, path);
  await (mountedAt ? symlink(mountedAt, target) : writeFile(target, content));
}

/** Copies paths from images into the source. As with `cp -a`, a path that ends in `/.` means its content. */
export async function copyFromImages(
  workspace: Workspace,
  buildah: Buildah,
  images: OrderSource["images"] = [],
): Promise<void> {
  const [archive, context] = [join(workspace.scratch, "image-files.tar"), join(workspace.scratch, "empty")];
  for (const { image, paths = [] } of images) {
    if (paths.length === 0) continue;
    const { unpack } = await import("./archive.ts");
    const { id } = await buildah.pullInput(image);
    await mkdir(context, { recursive: true });
    for (const { sourcePath, destinationDir } of paths) {
      const dockerfile = `FROM scratch\nCOPY --from=${id} ${JSON.stringify([sourcePath, join("/", basename(sourcePath))])}`;
      await buildah.build(dockerfile, context, ["--quiet", `--output=type=tar,dest=${archive}`]);
      const destination = await resolveInside(workspace.source, destinationDir);
      await mkdir(destination, { recursive: true });
      await unpack(archive, destination);
    }
  }
}
