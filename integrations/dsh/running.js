// One process in the view. dsh wants its handle at once, before the server has started it.

import { constants } from "node:os";
import { scrubbedParentEnv } from "@deepseek-ai/dsh-subprocess";
import { changedVariables } from "cowfs-client";

/**
 * @typedef {{ argv: readonly string[], cwd: string, env?: NodeJS.ProcessEnv }} Command
 * @typedef {{ pty: { rows: number, columns: number } } | { takes_input: boolean }} Input
 * @typedef {(stream: "stdout" | "stderr", data: Buffer) => void} Sink
 * @typedef {import("@deepseek-ai/dsh-subprocess").SubprocessOutcome} Outcome
 */

export class Running {
  /** @type {Promise<{ server: import("cowfs-client").Server, process: string }>} */
  started;
  /** Settles when all its processes have ended. @type {Promise<Outcome>} */
  done;

  /**
   * @param {import("./view.js").Cowfs} cowfs @param {Command} command @param {Sink} sink
   * @param {Input} input
   */
  constructor({ view, files }, { argv, cwd, env }, sink, input) {
    /** @type {PromiseWithResolvers<import("cowfs-client").Ended>} */
    const end = Promise.withResolvers();
    this.started = (async () => {
      const request = {
        argv,
        cwd: await files.inView(cwd),
        env: changedVariables({ ...scrubbedParentEnv(), ...env }),
        ...input,
        encoding: "base64",
      };
      const { server, view: handle } = await view.attach();
      const process = await server.spawn({ view: handle, ...request }, { sink, ...end });
      return { server, process };
    })();
    this.started.catch(end.reject);
    this.done = end.promise.then(({ exit_code: exitCode, signal: number, failure, warnings }) => {
      view.warn(warnings);
      if (failure) throw new Error(failure);
      const signal = Object.entries(constants.signals).find(([, each]) => each === number)?.[0];
      return /** @type {Outcome} */ (
        signal ? { exitCode: null, signal } : { exitCode, signal: null }
      );
    });
    /** The same, and never rejects. */
    this.over = this.done.then(ignore, ignore);
  }

  /** @param {string} verb @param {object} [params] */
  async call(verb, params = {}) {
    const { server, process } = await this.started;
    return server.call(`process.${verb}`, { process, ...params });
  }

  /** @param {Buffer | string} data */
  async write(data) {
    await this.call("write", { data: Buffer.from(data).toString("base64"), encoding: "base64" });
  }

  /** It may have ended already. */
  end() {
    this.call("end").catch(ignore);
    return this.over;
  }
}

export function ignore() {}
