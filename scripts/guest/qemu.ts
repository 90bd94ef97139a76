import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { cachePath } from "#core/support/cache";
import { MINUTE } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import { readIfPresent } from "#core/support/files";
import { script, sh } from "#core/support/shell";
import { SCRIPT_NAME, type System } from "./disks.ts";

export const QEMU = "qemu-system-x86_64";

const MACHINE = [
  ...["-nodefaults", "-no-reboot", "-display", "none", "-machine", "q35", "-accel", "tcg,thread=multi"],
  // Later processors' vector instructions are slow to emulate.
  ...["-cpu", "Westmere", "-smp", "2", "-m", "3G", "-nic", "none", "-device", "virtio-rng-pci"],
];

const KERNEL_OPTIONS = [
  "root=/dev/vda rw console=ttyS0 panic=-1 mitigations=off systemd.wants=script.service",
  // An emulated processor would miss the time limits of Berth and of Kubernetes. Told that its counter runs at 16 GHz,
  // the kernel lets its clock run several times too slowly.
  "tsc_early_khz=16000000 tsc=reliable",
];

export interface GuestRun {
  readonly system: System;
  /** The disk that holds the checkout. */
  readonly checkout: string;
  readonly command: string[];
  readonly minutes: number;
  /** A folder for this run's files. */
  readonly work: string;
}

/** Boots the guest, and gives the command's exit code. What the guest writes to its disks is thrown away. */
export async function runInGuest({ system, checkout, command, minutes, work }: GuestRun): Promise<number> {
  // The three serial ports carry the kernel's messages, the command's terminal, and its exit code.
  const lines = [sh`export BERTH_GUEST=1 XDG_CACHE_HOME=${dirname(cachePath())}`, "code=0", sh`${command} || code=$?`];
  await writeFile(join(work, "script"), script(lines, "echo $code >/dev/ttyS2"));
  const disk = (path: string) => ["-drive", `file=${path.replaceAll(",", ",,")},format=raw,if=virtio,snapshot=on`];
  const args = [
    ...MACHINE,
    ...["-kernel", system.kernel, "-initrd", system.initrd, "-append", KERNEL_OPTIONS.join(" ")],
    ...[system.disk, checkout].flatMap(disk),
    ...["-serial", "file:console", "-serial", "stdio", "-serial", "file:code"],
    ...["-fw_cfg", `name=${SCRIPT_NAME},file=script`],
  ];
  const qemu = spawn(QEMU, args, { cwd: work, stdio: "inherit", timeout: minutes * MINUTE });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => qemu.kill());
  const began = performance.now();
  await once(qemu, "exit");

  const code = (await readIfPresent(join(work, "code")))?.trim();
  if (code) return Number(code);
  const why =
    performance.now() - began >= minutes * MINUTE ? `ran past ${minutes} minutes` : "ended before its command";
  const messages = await readFile(join(work, "console"), "utf8").catch(() => "");
  throw new Failure(`the guest ${why}. Its console ends:\n${messages.split("\n").slice(-20).join("\n")}`);
}
