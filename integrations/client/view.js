// A named view of a project. It is reached on first use, and again after the server has died.

import { execFile } from "node:child_process";
import { CowfsError, program, Server, unreachable } from "./server.js";

const MOST_PRINTED = 64 << 20;
/** @type {(string | undefined)[]} */
const FORKABLE = ["private", "copy"];

/**
 * @typedef {object} Wishes
 * @property {string} project
 * @property {string} name
 * @property {string} [mode] For a new view. Default: cowfs's setting if there is one, or private.
 * @property {string} [from] A view that a new one starts from, if that is private or a copy.
 * @property {(warning: string) => void} warn
 *
 * @typedef {{ server: Server, view: string, project: string, path: string }} Attachment
 */

export class View {
  /** @type {Promise<Attachment> | undefined} */
  #attaching;
  /** @type {Set<string>} */
  #warned = new Set();
  #wishes;

  /** @param {Wishes} wishes */
  constructor(wishes) {
    this.#wishes = wishes;
    this.name = wishes.name;
  }

  /** @returns {Promise<Attachment>} */
  attach() {
    this.#attaching ??= this.#attach();
    return this.#attaching;
  }

  /**
   * @param {string} method @param {object} [params]
   * @param {import("./server.js").Attention} [attention]
   */
  async call(method, params = {}, attention = {}) {
    const send = async () => {
      const { server, view } = await this.attach();
      return server.call(method, { view, ...params }, attention);
    };
    const attached = await this.attach();
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof CowfsError) || error.code !== "unknown-view") throw error;
      this.warn([`view ${this.name} was dropped elsewhere, and starts anew`]);
      await attached.server.close();
      await attached.server.ended;
      return send();
    }
  }

  /** The words that make the command line act on this view. */
  get selection() {
    return ["-C", this.#wishes.project, "--view", this.name];
  }

  /**
   * Runs the command line on this view.
   * @param {string[]} words
   * @returns {Promise<{ status: number, stdout: string, stderr: string }>}
   */
  command(words) {
    return new Promise((resolve, reject) => {
      const options = { maxBuffer: MOST_PRINTED, windowsHide: true };
      execFile(program(), [...this.selection, ...words], options, (error, stdout, stderr) => {
        const status = error ? error.code : 0;
        if (typeof status === "number") resolve({ status, stdout, stderr });
        else reject(status === "ENOENT" ? unreachable(String(error?.message)) : error);
      }).stdin?.end();
    });
  }

  /** @param {string[]} words @returns {Promise<{ value: unknown, source: string }>} */
  async setting(...words) {
    const answer = JSON.parse((await this.command(["--json", "config", ...words])).stdout);
    if (answer.error) throw new CowfsError(answer.error.message, answer.error.code);
    return answer;
  }

  /** Passes each on once, since every command repeats its own. @param {string[]} warnings */
  warn(warnings) {
    for (const warning of warnings) {
      if (!this.#warned.has(warning)) this.#wishes.warn(warning);
      this.#warned.add(warning);
    }
  }

  get isAttached() {
    return this.#attaching !== undefined;
  }

  /** Ends its commands, and leaves the view as it is. */
  async close() {
    const attached = await this.#attaching?.catch(() => undefined);
    await attached?.server.close();
  }

  async #attach() {
    const server = new Server(this.#wishes.project);
    server.ended.then(() => (this.#attaching = undefined));
    try {
      await server.greet();
      const mounted = await this.#mount(server);
      /** @type {import("./records.js").Status} */
      const { mode, fallback_reason: reason } = await server.call("status", { view: mounted.view });
      /** @type {string[]} */
      const warnings = mounted.warnings;
      if (reason && !warnings.some((warning) => warning.includes(reason))) {
        warnings.push(`this ${mode} view is a fallback: ${reason}`);
      }
      this.warn(warnings);
      return { ...mounted, server };
    } catch (error) {
      await server.close();
      throw error;
    }
  }

  /** @param {Server} server */
  async #mount(server) {
    const { project, name, mode, from } = this.#wishes;
    const mount = (wishes = {}) => server.call("mount", { project, name, ...wishes });
    /** @param {string} name @returns {Promise<string | undefined>} */
    const modeOf = (name) =>
      server.call("open", { directory: project, name }).then(
        async ({ view }) => (await server.call("status", { view })).mode,
        (error) => (error.code === "unknown-view" ? undefined : Promise.reject(error)),
      );

    if (mode || (await modeOf(name))) return mount({ mode });
    if (from && FORKABLE.includes(await modeOf(from))) return mount({ from });
    if ((await this.setting("--new", "mode")).source !== "default") return mount();
    // A project has any number of private views, but one through view, which is what `auto` makes.
    return mount({ mode: "private" }).catch((error) =>
      error.code === "unavailable" ? mount({ mode: "auto" }) : Promise.reject(error),
    );
  }
}

/**
 * What turns this process's environment into `wanted`. A variable that is named in a request
 * reaches a confined command too, so those that the server inherited must not be.
 * @param {NodeJS.ProcessEnv} wanted @returns {Record<string, string | null>}
 */
export function changedVariables(wanted) {
  const names = Object.keys({ ...process.env, ...wanted });
  const changed = names.filter((name) => wanted[name] !== process.env[name]);
  return Object.fromEntries(changed.map((name) => [name, wanted[name] ?? null]));
}
