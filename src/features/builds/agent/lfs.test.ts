import { readFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pack } from "tar-stream";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { GitHost, lfsPointer } from "../../../../e2e/support/git-host.ts";
import { programPath } from "../../../../e2e/support/programs.ts";
import { serveOverSsh } from "../../../../e2e/support/ssh-git-host.ts";
import { fetchBinary } from "./binary.ts";
import { fetchGit } from "./git.ts";
import { serveBuild, testWorkspace } from "./testing/test-workspace.ts";

vi.stubEnv("PATH", [process.env.PATH, dirname(await programPath("gitLfs"))].join(delimiter));
const [host, elsewhere] = [await GitHost.start(), await GitHost.start()];
afterAll(() => Promise.all([host.stop(), elsewhere.stop()]));

const TRACKED = { ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n" };
const login = "ci:the-password";
const LOGIN = { username: "ci", password: "the-password" };

async function fetch(uri: string, secret?, contextDir?: string) {
  const { workspace, logged } = await testWorkspace({ git: { uri }, contextDir }, secret);
  await serveBuild(workspace, () => [201, "{}"]);
  await fetchGit(workspace, { uri });
  return { read: (path) => readFile(join(workspace.source, path), "utf8"), log: logged.join("") };
}

describe("a repository", () => {
  test("gets its large files and those of its submodules with its login, whatever it excludes", async () => {
    const library = await host.create(
      "lib",
      { ...TRACKED, "b.bin": host.largeFile("lib", "of the library") },
      { login },
    );
    const files = {
      ...TRACKED,
      "a [1].bin": host.largeFile("app", "of the application"),
      ".lfsconfig": "[lfs]\nfetchexclude = *\n",
      ".gitmodules": '[submodule "lib"]\npath = lib\nurl = ../lib.git\n',
    };
    const app = await host.create("app", files, { login });
    await app.git("update-index", "--add", "--cacheinfo", `160000,${await library.git("rev-parse", "HEAD")},lib`);
    await app.git("commit", "--message=Add the library");
    const { read } = await fetch(app.localUrl, LOGIN);
    expect([await read("a [1].bin"), await read("lib/b.bin")]).toEqual(["of the application", "of the library"]);
  });

  test("gets them over SSH, from the server that the host names", async () => {
    const { folder, localUrl } = await host.create(
      "ssh",
      { ...TRACKED, "a.bin": host.largeFile("ssh", "large") },
      { login },
    );
    const header = { Authorization: `Basic ${btoa(login)}` };
    const ssh = await serveOverSsh(folder, 0, { href: `${localUrl}/info/lfs`, header });
    onTestFinished(() => ssh.stop());
    const { read } = await fetch(`ssh://git@127.0.0.1:${ssh.port}/ssh.git`, { "ssh-privatekey": ssh.privateKey });
    expect(await read("a.bin")).toBe("large");
  });

  test("fails with the cause if one is missing, unless that is outside the context directory", async () => {
    const files = { ...TRACKED, "lost/a.bin": lfsPointer("lost"), "app/a.bin": host.largeFile("lossy", "kept") };
    const { localUrl } = await host.create("lossy", { ...files, ".lfsconfig": "[lfs]\nskipdownloaderrors = true\n" });
    await expect(fetch(localUrl)).rejects.toThrow(/Git LFS.*lost\/a.bin.*No such object/);
    expect(await (await fetch(localUrl, undefined, "app")).read("app/a.bin")).toBe("kept");
  });

  test("does not give its login to an LFS server on another host", async () => {
    const store = await elsewhere.create("store", {}, { login });
    const files = { ...TRACKED, "a.bin": elsewhere.largeFile("store", "large") };
    const settings = { ".lfsconfig": `[lfs]\nurl = ${store.localUrl}/info/lfs\n` };
    const { localUrl } = await host.create("redirected", { ...files, ...settings }, { login });
    await expect(fetch(localUrl, LOGIN)).rejects.toThrow("cannot fetch from Git LFS");
    expect(new Set(elsewhere.logins)).toEqual(new Set([undefined]));
  });

  test("gets a file that is not tracked if the server has it, and is warned if not", async () => {
    const files = { forgotten: host.largeFile("untracked", "large"), fixture: lfsPointer("absent") };
    const { read, log } = await fetch((await host.create("untracked", files)).localUrl);
    expect([await read("forgotten"), await read("fixture")]).toEqual(["large", files.fixture]);
    expect(log).toMatch(/^warning: .* pointers.*: fixture$/m);
  });
});

describe("an upload", () => {
  async function upload(files: Record<string, string>, asFile?: string) {
    const archive = pack();
    for (const [name, content] of Object.entries(files)) archive.entry({ name }, content);
    archive.finalize();
    const body = asFile ? files[asFile] : await buffer(archive);
    const { workspace } = await testWorkspace({});
    await serveBuild(workspace, () => [200, body]);
    await fetchBinary(workspace, { asFile });
  }
  const pointer = lfsPointer("large");

  test("with a pointer is refused", async () => {
    await expect(upload({ ...TRACKED, "data/a.bin": pointer })).rejects.toThrow("in place of files: data/a.bin");
    await expect(upload({ a: pointer.replaceAll("\n", "\r\n") })).rejects.toThrow("git lfs pull");
    await expect(upload({ "app.jar": pointer }, "app.jar")).rejects.toThrow("in place of files: app.jar");
  });

  test("may have a text that quotes one, and one that its attributes exempt", async () => {
    const files = { "README.md": `${pointer}is a pointer`, fixture: pointer, ".gitattributes": "fixture -filter\n" };
    await expect(upload(files)).resolves.toBeUndefined();
  });
});
