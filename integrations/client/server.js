// One `cowfs serve`, and JSON-RPC with it.

import { spawn } from "node:child_process";

const PROTOCOL = 1;
const LAST_WORDS = 2000;

/** `code` is the errno where there is one, as in Node's own errors, and else cowfs's code. */
export class CowfsError extends Error {
  /** @param {string} message @param {string} code */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

export function program() {
  return process.env.COWFS_PROGRAM || "cowfs";
}

/** @param {string} cause */
export function unreachable(cause) {
  const hint = "install cowfs, or give its path in COWFS_PROGRAM";
  return new CowfsError(`cowfs cannot be reached: ${cause}\nhint: ${hint}`, "unreachable");
}

/**
 * @typedef {object} Attention
 * @property {AbortSignal} [signal]
 * @property {(data: Buffer) => void} [onOutput]
 * @property {(result: any) => void} [onResult] Runs before the next message is looked at.
 *
 * @typedef {{ resolve: (result: any) => void, reject: (error: Error) => void }} Waiter
 * @typedef {Waiter & { sink: (stream: "stdout" | "stderr", data: Buffer) => void }} Follower
 */

export class Server {
  /** @type {CowfsError | undefined} */
  #whyEnded;
  /** @type {PromiseWithResolvers<void>} */
  #ending = Promise.withResolvers();
  ended = this.#ending.promise;
  /** @type {Map<number, Attention & Waiter>} */
  #waiting = new Map();
  /** @type {Map<string, Follower>} */
  #processes = new Map();
  #lastId = 0;
  #mostBytes = Infinity;
  #child;

  /** @param {string} directory */
  constructor(directory) {
    // In a session of its own, so that a Ctrl-C meant for the agent does not end it.
    this.#child = spawn(program(), ["serve"], {
      cwd: directory,
      detached: true,
      windowsHide: true,
    });
    let lastWords = "";
    let unfinished = "";
    this.#child.stderr.setEncoding("utf8").on("data", (text) => {
      lastWords = (lastWords + text).slice(-LAST_WORDS);
    });
    this.#child.stdout.setEncoding("utf8").on("data", (text) => {
      const lines = text.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop();
      for (const line of lines) this.#receive(line);
    });
    this.#child.stdin.on("error", () => {}); // Its exit tells more than a broken pipe.
    this.#child.on("error", (error) => this.#end(unreachable(error.message)));
    this.#child.on("close", (code, signal) => {
      const message = `\`cowfs serve\` ended with ${signal ?? `status ${code}`}\n${lastWords}`;
      this.#end(new CowfsError(message.trim(), "unreachable"));
    });
  }

  async greet() {
    this.#mostBytes = (await this.call("initialize", { protocol: PROTOCOL })).max_message_bytes;
  }

  /**
   * @param {string} method @param {object} params @param {Attention} [attention]
   * @returns {Promise<any>}
   */
  async call(method, params, attention = {}) {
    if (this.#whyEnded) throw this.#whyEnded;
    const id = ++this.#lastId;
    const cancel = () => this.#send({ method: "cancel", params: { id } });
    attention.signal?.throwIfAborted();
    this.#send({ id, method, params });
    attention.signal?.addEventListener("abort", cancel);
    try {
      return await new Promise((resolve, reject) => {
        this.#waiting.set(id, { ...attention, resolve, reject });
      });
    } finally {
      this.#waiting.delete(id);
      attention.signal?.removeEventListener("abort", cancel);
    }
  }

  /** The follower gets its output, and then its result. @param {object} params @param {Follower} follower */
  async spawn(params, follower) {
    /** @param {{ process: string }} started */
    const onResult = ({ process }) => this.#processes.set(process, follower);
    return (await this.call("spawn", params, { onResult })).process;
  }

  /** Returns once it has ended its commands and itself. */
  async close() {
    this.#child.stdin.end();
    await this.ended;
  }

  /** @param {object} message */
  #send(message) {
    const line = Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    // The server's own refusal would have no id, and leave the call waiting.
    if (line.length > this.#mostBytes) {
      throw new CowfsError(`a request is limited to ${this.#mostBytes} bytes`, "too-large");
    }
    this.#child.stdin.write(line);
  }

  /** @param {string} line */
  #receive(line) {
    let id, method, params, result, error;
    try {
      ({ id, method, params, result, error } = JSON.parse(line));
    } catch {
      this.#end(unreachable(`${program()} does not speak JSON-RPC`));
      this.#child.kill();
      return;
    }
    if (method === "output") {
      this.#waiting.get(params.id)?.onOutput?.(Buffer.from(params.data, "base64"));
    } else if (method === "process.output") {
      this.#processes.get(params.process)?.sink(params.stream, Buffer.from(params.data, "base64"));
    } else if (method === "process.exit") {
      settle(this.#processes.get(params.process), params.result, params.error);
      this.#processes.delete(params.process);
    } else if (!method) {
      if (!error) this.#waiting.get(id)?.onResult?.(result);
      settle(this.#waiting.get(id), result, error);
    }
  }

  /** @param {CowfsError} reason */
  #end(reason) {
    this.#whyEnded ??= reason;
    this.#ending.resolve();
    for (const waiter of [...this.#waiting.values(), ...this.#processes.values()]) {
      waiter.reject(reason);
    }
  }
}

/** @param {Waiter | undefined} waiter @param {unknown} result @param {any} error */
function settle(waiter, result, error) {
  if (!error) return waiter?.resolve(result);
  const { hint, errno, code } = error.data;
  const message = hint ? `${error.message}\nhint: ${hint}` : error.message;
  waiter?.reject(new CowfsError(message, errno ?? code));
}
