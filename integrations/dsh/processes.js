// dsh's subprocess provider. Processes find the view at the project's own path.

import { once } from "node:events";
import { delimiter, isAbsolute, join, sep } from "node:path";
import { PassThrough, Writable } from "node:stream";
import { SubprocessRuntime } from "@deepseek-ai/dsh-subprocess";
import { ignore, Running } from "./running.js";
import { Tail } from "./tail.js";
import { cowfsOf } from "./view.js";

const NO_PID = -1;

export default class ViewProcesses extends SubprocessRuntime {
  static inject = ["cowfs"];

  /** @type {Set<Running>} */
  live = new Set();

  /** @param {import("@deepseek-ai/cordis").Context} ctx */
  constructor(ctx) {
    super(ctx);
    this.cowfs = cowfsOf(ctx);
    ctx.effect(
      () => async () => void (await Promise.all([...this.live].map((each) => each.end()))),
    );
  }

  /** @type {SubprocessRuntime["resolveExecutable"]} */
  async resolveExecutable(command, env, signal) {
    const directories = (env?.PATH ?? process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
    const onPath = command.includes(sep) ? [] : directories.map((each) => join(each, command));
    for (const candidate of isAbsolute(command) ? [command] : onPath) {
      signal?.throwIfAborted();
      const { entry } = await this.cowfs.files.place(candidate);
      if (entry?.type === "file" && entry.mode & 0o111) return candidate;
    }
    throw new Error(`${JSON.stringify(command)} is no program, by absolute path or on PATH`);
  }

  /** @type {SubprocessRuntime["spawn"]} */
  spawn(spec) {
    const { stdio, signal } = spec;
    signal?.throwIfAborted();
    const outputs = {
      stdout: output(stdio.stdout, "stdout"),
      stderr: output(stdio.stderr, "stderr"),
    };
    // Given a pipe, even an empty one, ripgrep searches that instead of the directory.
    const input = { takes_input: stdio.stdin !== "ignore" };
    const running = this.start(spec, (stream, data) => outputs[stream].sink.write(data), input);
    const terminate = () => void running.end();
    signal?.addEventListener("abort", terminate);
    running.over.then(() => {
      signal?.removeEventListener("abort", terminate);
      for (const { pipe } of Object.values(outputs)) pipe?.end();
    });
    const stdin = inputOf(running);
    // A process may end without reading its input.
    if (typeof stdio.stdin === "object") stdin.on("error", ignore).end(stdio.stdin.data);
    return {
      pid: NO_PID,
      stdin: stdio.stdin === "pipe" ? stdin : undefined,
      stdout: outputs.stdout.pipe,
      stderr: outputs.stderr.pipe,
      collected: { stdout: outputs.stdout.tail, stderr: outputs.stderr.tail },
      done: running.done,
      terminate,
      async waitForExit(bound) {
        if (bound?.aborted) return false;
        const givenUp = bound ? [once(bound, "abort").then(() => false)] : [];
        return Promise.race([running.over.then(() => true), ...givenUp]);
      },
    };
  }

  /** @type {SubprocessRuntime["spawnTerminal"]} */
  async spawnTerminal(spec) {
    spec.signal?.throwIfAborted();
    const screen = new PassThrough();
    const pty = { rows: spec.rows, columns: spec.cols };
    const running = this.start(spec, (_, data) => screen.write(data), { pty });
    running.over.then(() => screen.end());
    /** @returns {Promise<number | null>} */
    const foreground = (params = {}) => running.call("foreground", params);
    const pid = (await foreground()) ?? NO_PID;
    return {
      pid,
      output: screen,
      done: running.done,
      write: (data) => running.write(data),
      terminate: () => running.end(),
      async inspectForeground() {
        const processGroupId = await foreground();
        return processGroupId === null ? undefined : { processGroupId, inputWaiting: false };
      },
      async signalForeground(signal) {
        const group = await foreground({ signal });
        if (group === null) throw new Error("the terminal has no foreground job");
        return group;
      },
    };
  }

  /**
   * @param {import("./running.js").Command} command @param {import("./running.js").Sink} sink
   * @param {import("./running.js").Input} input
   */
  start(command, sink, input) {
    const running = new Running(this.cowfs, command, sink, input);
    this.live.add(running);
    running.over.then(() => this.live.delete(running));
    return running;
  }
}

/**
 * @param {import("@deepseek-ai/dsh-subprocess").SubprocessOutputMode} mode
 * @param {"stdout" | "stderr"} stream
 * @returns {{ sink: { write(data: Buffer): unknown }, pipe?: PassThrough, tail?: Tail }}
 */
function output(mode, stream) {
  if (mode === "inherit") return { sink: process[stream] };
  if (mode === "pipe") {
    const pipe = new PassThrough();
    return { sink: pipe, pipe };
  }
  const tail = new Tail(mode);
  return { sink: tail, tail };
}

/** @param {Running} running */
function inputOf(running) {
  return new Writable({
    write: (data, _, done) => void running.write(data).then(() => done(), done),
    final: (done) =>
      void running.call("close_stdin").then(
        () => done(),
        () => done(),
      ),
  });
}
