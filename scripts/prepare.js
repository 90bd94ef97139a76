// Installs the packages if they are missing or stale, then compiles. Plain JavaScript, since it runs before either.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

function npm(...args) {
  const { status } = spawnSync("npm", args, { stdio: ["ignore", 2, 2], shell: process.platform === "win32" });
  if (status !== 0) process.exit(status ?? 1);
}

// The SQLite binding is compiled for one Node.js ABI, so a new Node.js needs a new install too.
const wanted = createHash("sha256")
  .update(readFileSync("package-lock.json"))
  .update(process.versions.modules)
  .digest("hex");
const stamp = "node_modules/.berth-installed";

if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== wanted) {
  console.error("Installing packages (compiling SQLite can take two minutes)");
  npm("ci", "--include=dev", "--no-audit", "--no-fund");
  writeFileSync(stamp, wanted);
}
npm("run", "--silent", "build");
