// dsh's file provider, over the view.

import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { FileSystem, FsError, FsTargetKey, FsVersion } from "@deepseek-ai/dsh-fs";
import { writableRoots } from "@deepseek-ai/dsh-sandbox";
import { below } from "cowfs-client";
import { decoded, edited, unixLines } from "./text.js";
import { cowfsOf } from "./view.js";

/**
 * @typedef {import("@deepseek-ai/dsh-fs").FsTarget} Target
 * @typedef {Parameters<FileSystem["writeText"]>[4]} Policy
 */

const KEY_PREFIX = "cowfs:";
const LARGEST_COMPARED = 10 << 20;

/** @type {Record<string, import("@deepseek-ai/dsh-fs").FsErrorCode>} */
const CODES = {
  ENOENT: "FS_NOT_FOUND",
  ENOTDIR: "FS_NOT_DIRECTORY",
  EISDIR: "FS_NOT_REGULAR_FILE",
  EEXIST: "FS_NOT_OBSERVED",
  EACCES: "FS_PERMISSION_DENIED",
  EPERM: "FS_PERMISSION_DENIED",
  EROFS: "FS_PERMISSION_DENIED",
  // FS_SANDBOX_DENIED would invite the model to ask for a wider mode, which does not help.
  EXDEV: "FS_PERMISSION_DENIED",
  stale: "FS_STALE_VERSION",
};

// Cordis calls a service through a proxy, which `#private` members do not survive.
export default class ViewFileSystem extends FileSystem {
  static inject = ["cowfs", "sandboxPolicy"];

  /** @param {import("@deepseek-ai/cordis").Context} ctx */
  constructor(ctx) {
    super(ctx);
    this.cowfs = cowfsOf(ctx);
    /** @type {import("@deepseek-ai/dsh-sandbox-policy").default} */
    this.policy = ctx.sandboxPolicy;
    ctx.on("fs/write-intent", async (target, _, next) => (refuseForeign(target), next()), true);
    ctx.on("fs/edit-intent", async (target, _, next) => (refuseForeign(target), next()), true);
  }

  get sandboxMode() {
    return this.policy.defaultMode;
  }

  /** @type {FileSystem["resolve"]} */
  resolve(path, { cwd = this.cowfs.project, signal } = {}) {
    return translating(signal, async () => {
      if (!path.trim()) throw new FsError("the path is empty", "FS_NOT_FOUND");
      const displayPath = resolve(cwd, path);
      return targetOf(await this.cowfs.files.place(displayPath), displayPath);
    });
  }

  /** @param {Target} target */
  processPath(target) {
    return target.targetKey.slice(KEY_PREFIX.length);
  }

  /** @param {Target} target */
  fileUrl(target) {
    return pathToFileURL(this.processPath(target)).href;
  }

  /** @param {Target} parent @param {Target} child */
  contains(parent, child) {
    return below(this.processPath(parent), this.processPath(child)) !== undefined;
  }

  /** @type {FileSystem["stat"]} */
  stat(target, signal) {
    return translating(signal, async () => {
      const { entry } = await this.cowfs.files.place(this.processPath(target));
      return entry && described(entry);
    });
  }

  /** @type {FileSystem["lstat"]} */
  lstat(path, { cwd = this.cowfs.project } = {}, signal) {
    return translating(signal, async () => {
      const { entry } = await this.cowfs.files.place(resolve(cwd, path), { follow: false });
      return entry && { ...described(entry), ...(entry.target ? { type: "symlink" } : {}) };
    });
  }

  /** @type {FileSystem["listDir"]} */
  listDir(target, signal) {
    return translating(signal, async () => {
      const { files } = this.cowfs;
      const directory = this.processPath(target);
      const children = [];
      for (const name of (await files.names(directory)).sort((a, b) => a.localeCompare(b))) {
        const place = await files.place(join(directory, name));
        const about = place.entry
          ? described(place.entry)
          : { type: /** @type {const} */ ("other") };
        children.push({ name, target: targetOf(place, join(target.displayPath, name)), ...about });
      }
      return children;
    });
  }

  /** @type {FileSystem["readText"]} */
  async readText(target, signal) {
    return (await Array.fromAsync(await this.streamText(target, signal))).join("");
  }

  /** @type {FileSystem["streamText"]} */
  async streamText(target, signal) {
    const pieces = this.cowfs.files.pieces(this.processPath(target));
    const decode = decoded(target.displayPath);
    return (async function* () {
      for (let piece; (piece = (await translating(signal, () => pieces.next())).value);) {
        yield decode(piece.data);
      }
      yield decode();
    })();
  }

  /** @type {FileSystem["readBytes"]} */
  readBytes(target, signal, maxBytes) {
    return translating(signal, async () => {
      const pieces = [];
      let size = 0;
      for await (const { data } of this.cowfs.files.pieces(this.processPath(target))) {
        if ((size += data.length) > maxBytes) {
          throw new FsError(
            `${target.displayPath} has more than ${maxBytes} bytes`,
            "FS_TOO_LARGE",
          );
        }
        pieces.push(data);
      }
      return Buffer.concat(pieces);
    });
  }

  /** @type {FileSystem["writeText"]} */
  writeText(target, content, expected, signal, policy) {
    return translating(signal, async () => {
      this.obey(policy, target);
      const isComparable = ((await this.stat(target))?.size ?? Infinity) < LARGEST_COMPARED;
      const before = isComparable ? await this.readText(target).then(unixLines, () => null) : null;
      const guard =
        expected?.kind === "createIfAbsent" ? { exclusive: true } : { version: expected?.version };
      signal?.throwIfAborted();
      const written = await this.cowfs.files.write(this.processPath(target), content, guard);
      const operation = written.created ? "create" : "update";
      return { operation, version: FsVersion(written.version), before, after: unixLines(content) };
    });
  }

  /** @type {FileSystem["editText"]} */
  editText(target, edit, expected, signal, policy) {
    return translating(signal, async () => {
      this.obey(policy, target);
      const { files } = this.cowfs;
      const path = this.processPath(target);
      const read = (await this.stat(target)) && (await files.read(path));
      if (!read || (expected && expected.version !== read.version)) {
        throw new FsError(`${target.displayPath} changed since it was read`, "FS_STALE_VERSION");
      }
      const { before, after, stored } = edited(read.data, edit, target.displayPath);
      signal?.throwIfAborted();
      const { version } = await files.write(path, stored, { version: read.version });
      return { version: FsVersion(version), before, after };
    });
  }

  /** dsh's permission mode holds in the view too. @param {Policy} given @param {Target} target */
  obey(given, target) {
    const policy = given ?? this.policy.resolve();
    if (policy.mode === "danger-full-access") return;
    if (writableRoots(policy).some((root) => below(root, this.processPath(target)))) return;
    const message = `${policy.mode} mode does not allow writing ${target.displayPath}`;
    throw new FsError(message, "FS_SANDBOX_DENIED");
  }
}

/** An agent preset can bring a provider of its own, as `minimal` does. @param {Target} target */
function refuseForeign(target) {
  if (target.targetKey.startsWith(KEY_PREFIX)) return;
  const message = `this tool would write ${target.displayPath} past the cowfs view; use the shell`;
  throw new FsError(message, "FS_PERMISSION_DENIED");
}

/** @param {{ path: string }} place @param {string} displayPath @returns {Target} */
function targetOf({ path }, displayPath) {
  return { targetKey: FsTargetKey(KEY_PREFIX + path), displayPath };
}

/** @param {import("cowfs-client").Entry} entry @returns {import("@deepseek-ai/dsh-fs").FsInfo} */
function described({ type, size, version }) {
  const kind = type === "file" || type === "directory" ? type : "other";
  return { type: kind, size, version: FsVersion(version ?? type) };
}

/**
 * @template T
 * @param {AbortSignal | undefined} signal @param {() => Promise<T>} work @returns {Promise<T>}
 */
async function translating(signal, work) {
  try {
    signal?.throwIfAborted();
    return await work();
  } catch (cause) {
    if (cause instanceof FsError) throw cause;
    const { message, code = "" } = /** @type {NodeJS.ErrnoException} */ (cause);
    const known = signal?.aborted ? "FS_ABORTED" : CODES[code];
    throw new FsError(message, known ?? "FS_IO_ERROR", { cause });
  }
}
