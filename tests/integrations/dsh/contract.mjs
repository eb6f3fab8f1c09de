// What dsh's interfaces promise of the two providers, beyond what its tools use in one task.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";

export const inject = ["fs", "subprocess"];

export async function apply({ fs, subprocess }) {
  await files(fs);
  await processes(fs, subprocess);
  await terminal(subprocess);
  process.stderr.write("the contract holds\n");
}

async function files(fs) {
  const fails = (promise, code) => assert.rejects(promise, { code });
  const target = await fs.resolve("made/mixed.txt");
  const edit = (oldString, newString, expected, replaceAll = false) =>
    fs.editText(target, { oldString, newString, replaceAll }, expected);

  assert.equal(await fs.stat(target), undefined);
  await fails(fs.readText(target), "FS_NOT_FOUND");
  const made = await fs.writeText(target, "\ufeffa\r\nb\r\nb\nc\n", { kind: "createIfAbsent" });
  assert.deepEqual([made.operation, made.before], ["create", null]);
  assert.equal((await fs.stat(target)).version, made.version);
  await fails(fs.writeText(target, "", { kind: "createIfAbsent" }), "FS_NOT_OBSERVED");
  await fails(edit("b", "x"), "FS_AMBIGUOUS_EDIT");
  await fails(edit("z", "x"), "FS_EDIT_NOT_FOUND");
  await edit("a\nb", "$&\nB", made);
  assert.equal(
    Buffer.from(await fs.readBytes(target, undefined, 99)).toString(),
    "\ufeff$&\r\nB\r\nb\nc\n",
  );
  await fails(edit("c", "x", made), "FS_STALE_VERSION");
  await fails(
    fs.writeText(target, "", { kind: "replaceIfVersion", version: made.version }),
    "FS_STALE_VERSION",
  );
  await fails(fs.readBytes(target, undefined, 3), "FS_TOO_LARGE");
  await fails(fs.readText(target, AbortSignal.abort()), "FS_ABORTED");
  await fails(
    fs.writeText(target, "", undefined, undefined, { mode: "read-only" }),
    "FS_SANDBOX_DENIED",
  );
  await fails(fs.writeText(await fs.resolve("../outside"), ""), "FS_PERMISSION_DENIED");
  assert.equal((await fs.writeText(target, "\0")).before, "$&\nB\nb\nc\n");
  await fails(fs.readText(target), "FS_NOT_TEXT");
  await fails(fs.readText(await fs.resolve("made")), "FS_NOT_REGULAR_FILE");
  await fails(fs.writeText(target, "x".repeat(60 << 20)), "FS_IO_ERROR");
}

async function processes(fs, subprocess) {
  const small = { maxBytes: 4, spill: { maxBytes: 1 << 20 } };
  const start = (argv, stdio, more) => {
    const usual = { stdin: "ignore", stdout: small, stderr: small };
    return subprocess.spawn({
      argv,
      cwd: process.cwd(),
      graceMs: 100,
      stdio: { ...usual, ...stdio },
      ...more,
    });
  };
  const sh = (script, ...rest) => start(["sh", "-c", script], ...rest);

  const made = await sh('ln -s "$PWD/src" link; echo >tool; chmod +x tool; exit 3').done;
  assert.deepEqual(made, { exitCode: 3, signal: null });
  const [link, src] = [await fs.resolve("link"), await fs.resolve("src")];
  assert.equal(link.targetKey, src.targetKey);
  assert.equal((await fs.lstat("link")).type, "symlink");
  const children = await fs.listDir(link);
  assert.deepEqual(
    children.map(({ name, type }) => `${name} ${type}`),
    ["app.py file", "lib.py file"],
  );
  assert.ok(fs.contains(src, children[0].target) && !fs.contains(children[0].target, src));
  assert.equal(
    await subprocess.resolveExecutable("tool", { PATH: process.cwd() }),
    `${process.cwd()}/tool`,
  );
  await assert.rejects(subprocess.resolveExecutable(`${process.cwd()}/README.md`));
  await assert.rejects(start(["no-such-program"]).done, /no-such-program/);
  await assert.rejects(sh("true", {}, { cwd: "/" }).done, /leads outside/);

  const numbers = Array.from({ length: 50000 }, (_, n) => `${n}\n`).join("");
  const copying = sh("cat", { stdin: { data: numbers } });
  await copying.done;
  const { spillPath, ...tail } = copying.collected.stdout.readFrom(0);
  assert.deepEqual(tail, { text: "999\n", nextOffset: numbers.length, lossy: true });
  assert.equal(readFileSync(spillPath, "utf8"), numbers);
  assert.equal(copying.collected.stdout.readFrom(numbers.length - 2).text, "9\n");

  const env = { GIVEN: "yes" };
  const piped = sh(
    'echo "$GIVEN[$SERVICE_PASSWORD]"; cat',
    { stdin: "pipe", stdout: "pipe" },
    { env },
  );
  piped.stdin.end("typed");
  assert.equal(await text(piped.stdout), "yes[]\ntyped");

  const stop = new AbortController();
  const sleeping = start(["sleep", "600"], {}, { signal: stop.signal });
  assert.equal(await sleeping.waitForExit(AbortSignal.timeout(50)), false);
  stop.abort();
  assert.deepEqual(await sleeping.done, { exitCode: null, signal: "SIGTERM" });
}

async function terminal(subprocess) {
  const spec = {
    argv: ["bash", "--norc", "-i"],
    cwd: process.cwd(),
    rows: 7,
    cols: 99,
    graceMs: 100,
  };
  const shell = await subprocess.spawnTerminal(spec);
  const screen = shell.output[Symbol.asyncIterator]();
  const converse = async (keys, pattern) => {
    await shell.write(keys);
    for (let shown = ""; ; shown += (await screen.next()).value) {
      if (pattern.test(shown)) return pattern.exec(shown);
    }
  };
  const [, job] = await converse("sh -c 'echo job $$.; exec sleep 600'\r", /job (\d+)\./);
  assert.equal((await shell.inspectForeground()).processGroupId, Number(job));
  assert.equal(await shell.signalForeground("SIGINT"), Number(job));
  await converse("stty size | tee size\r", /7 99/);
  await shell.terminate();
}
