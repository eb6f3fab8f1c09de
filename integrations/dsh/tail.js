// A collected stream: its end in memory, and all of it in a file once that overflows.

import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export class Tail {
  /** @type {Buffer[]} */
  #pieces = [];
  #kept = 0;
  #total = 0;
  #most;
  #mostSpilled;
  /** @type {string | undefined} */
  #spillPath;

  /** @param {import("@deepseek-ai/dsh-subprocess").SubprocessCollect} limits */
  constructor({ maxBytes, spill }) {
    this.#most = maxBytes;
    this.#mostSpilled = spill?.maxBytes ?? 0;
  }

  /** @param {Buffer} data */
  write(data) {
    this.#pieces.push(data);
    this.#kept += data.length;
    this.#total += data.length;
    if (this.#total > this.#most) this.#spill(data);
    if (this.#kept > 2 * this.#most) this.#trim();
  }

  /** @param {number} offset */
  readFrom(offset) {
    const kept = this.#trim();
    const start = offset - (this.#total - kept.length);
    const spill = this.#spillPath ? { spillPath: this.#spillPath } : {};
    const text = kept.toString("utf8", Math.max(0, start));
    return { text, nextOffset: this.#total, lossy: start < 0, ...spill };
  }

  #trim() {
    const kept = Buffer.concat(this.#pieces).subarray(Math.max(0, this.#kept - this.#most));
    [this.#pieces, this.#kept] = [[kept], kept.length];
    return kept;
  }

  /** @param {Buffer} latest */
  #spill(latest) {
    if (this.#total > this.#mostSpilled) return this.#giveUpSpilling();
    try {
      const unwritten = this.#spillPath ? latest : Buffer.concat(this.#pieces);
      this.#spillPath ??= join(mkdtempSync(join(tmpdir(), "cowfs-dsh-")), "output");
      appendFileSync(this.#spillPath, unwritten);
    } catch {
      this.#giveUpSpilling();
    }
  }

  /** A file that lacks some of the stream must not be offered as the whole. */
  #giveUpSpilling() {
    if (this.#spillPath) rmSync(dirname(this.#spillPath), { recursive: true, force: true });
    [this.#spillPath, this.#mostSpilled] = [undefined, 0];
  }
}
