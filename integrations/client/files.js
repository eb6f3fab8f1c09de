// Files by absolute path, as a command in the view finds them: the view lies at the project's
// path. What is outside can be read, unless commands are confined, and never written.

import * as fs from "node:fs/promises";
import { basename, isAbsolute, join, parse, relative, sep } from "node:path";
import { CowfsError } from "./server.js";

const MOST_LINKS = 40;
const PIECE = 4 << 20;

/**
 * @typedef {import("./records.js").Entry} Entry
 *
 * @typedef {object} Place
 * @property {string} path Absolute, with no symlink on the way.
 * @property {string | undefined} inView The same relative to the project, if it is in there.
 * @property {Entry | undefined} entry What is there.
 */

export class Files {
  #view;
  /** @type {unknown} */
  #isolation;

  /** @param {import("./view.js").View} view */
  constructor(view) {
    this.#view = view;
  }

  /**
   * Follows symlinks name by name, since one outside may lead into the project, and one in the
   * view may not be in the project at all.
   * @param {string} given @returns {Promise<Place>}
   */
  async place(given, { follow = true } = {}) {
    let place = await this.#look(parse(given).root);
    const names = given.slice(place.path.length).split(sep);
    for (let links = 0, name; (name = names.shift()) !== undefined;) {
      const parent = place;
      place = await this.#look(join(parent.path, name));
      const target = place.entry?.target;
      if (!target || !(follow || names.length)) continue;
      if (++links > MOST_LINKS) throw new CowfsError(`${given}: too many symlinks`, "ELOOP");
      const { root } = parse(target);
      names.unshift(...target.slice(root.length).split(sep));
      place = root ? await this.#look(root) : parent;
    }
    return place;
  }

  /** @param {string} path @returns {Promise<Place & { entry: Entry }>} */
  async existing(path) {
    const place = await this.place(path);
    if (place.inView === undefined) await this.#mayLeave(path);
    if (!place.entry) throw new CowfsError(`${path}: no such file or directory`, "ENOENT");
    return { ...place, entry: place.entry };
  }

  /** The path relative to the project, where it has to lead. @param {string} path */
  async inView(path) {
    const { inView } = await this.place(path);
    if (inView !== undefined) return inView;
    const { project } = await this.#view.attach();
    throw new CowfsError(
      `${path} leads outside ${project}, which is all that the view covers`,
      "EXDEV",
    );
  }

  /** @param {string} path @returns {Promise<string[]>} */
  async names(path) {
    const place = await this.existing(path);
    if (place.inView === undefined) return fs.readdir(place.path);
    /** @type {Entry[]} */
    const entries = await this.#view.call("ls", { path: place.inView });
    return entries.map((entry) => basename(entry.path));
  }

  /** @param {string} path @returns {AsyncGenerator<{ data: Buffer, version: string }>} */
  async *pieces(path, length = PIECE) {
    const place = await this.existing(path);
    if (place.entry.type !== "file") throw new CowfsError(`${path} is not a file`, "EISDIR");
    for (let offset = 0; ; offset += length) {
      const piece = await this.#read(place, offset, length);
      yield piece;
      if (piece.data.length < length) return;
    }
  }

  /** The version is the first piece's, so that a write fails if the file changed in between.
   * @param {string} path */
  async read(path) {
    const pieces = await Array.fromAsync(this.pieces(path));
    return { data: Buffer.concat(pieces.map(({ data }) => data)), version: pieces[0].version };
  }

  /**
   * @param {string} path @param {string} text
   * @param {{ version?: string, exclusive?: boolean }} [guard]
   * @returns {Promise<{ version: string, created: boolean }>}
   */
  async write(path, text, guard = {}) {
    const content = { data: Buffer.from(text).toString("base64"), encoding: "base64" };
    return this.#view.call("write", { path: await this.inView(path), ...content, ...guard });
  }

  /** @param {Place} place @param {number} offset @param {number} length */
  async #read({ path, inView, entry }, offset, length) {
    if (inView !== undefined) {
      const range = { path: inView, offset, length, encoding: "base64" };
      const { data, version } = await this.#view.call("read", range);
      return { data: Buffer.from(data, "base64"), version };
    }
    const file = await fs.open(path);
    const stream = file.createReadStream({ start: offset, end: offset + length - 1 });
    return { data: Buffer.concat(await stream.toArray()), version: String(entry?.version) };
  }

  /** @param {string} path @returns {Promise<Place>} */
  async #look(path) {
    const { project, path: mountpoint } = await this.#view.attach();
    const inView = below(mountpoint, path) ?? below(project, path);
    const looking =
      inView === undefined ? lstat(path) : this.#view.call("stat", { path: inView, follow: false });
    const entry = await looking.catch((error) =>
      ["ENOENT", "ENOTDIR"].includes(error.code) ? undefined : Promise.reject(error),
    );
    return { path: inView === undefined ? path : join(project, inView), inView, entry };
  }

  /** @param {string} path */
  async #mayLeave(path) {
    this.#isolation ??= (await this.#view.setting("isolation")).value;
    if (this.#isolation === "none") return;
    const message = `${path} is outside the view, and the isolation is ${this.#isolation}`;
    throw new CowfsError(`${message}\nhint: a command can read what the policy allows`, "EACCES");
  }
}

/** The way from `root` to `path`, if it lies there. @param {string} root @param {string} path */
export function below(root, path) {
  const way = relative(root, path);
  return isAbsolute(way) || way.split(sep)[0] === ".." ? undefined : way || ".";
}

/** @param {string} path @returns {Promise<Entry>} */
async function lstat(path) {
  const status = await fs.lstat(path);
  const target = status.isSymbolicLink() ? await fs.readlink(path) : null;
  const plain = status.isFile() ? "file" : status.isDirectory() ? "directory" : "other";
  const { size, mode, ctimeMs } = status;
  return {
    path,
    type: target ? "symlink" : plain,
    size,
    mode,
    target,
    version: `${size}-${ctimeMs}`,
  };
}
