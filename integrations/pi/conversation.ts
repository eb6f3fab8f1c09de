// A conversation and its view. Pi's session records the view's name and the review mode; all that
// is known about files is cowfs's.

import { createHash } from "node:crypto";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Files, type Status, View } from "../client/index.js";
import { changes, listed, tell } from "./screen.ts";

const ENTRY = "cowfs";

interface Remembered {
  view: string;
  mode?: string;
}

export class Conversation {
  /** Undefined leaves it to the view's setting. */
  mode: string | undefined;
  #pi: ExtensionAPI;
  #opened: { view: View; files: Files } | undefined;
  #turns: Promise<unknown> = Promise.resolve();
  #toldTaints = "";

  constructor(pi: ExtensionAPI) {
    this.#pi = pi;
  }

  get view(): View {
    return this.#open.view;
  }

  get files(): Files {
    return this.#open.files;
  }

  get #open() {
    if (!this.#opened) throw new Error("the conversation has no cowfs view yet");
    return this.#opened;
  }

  async start(ctx: ExtensionContext) {
    const name = viewName(ctx.sessionManager.getSessionId());
    // A forked conversation has its parent's entries.
    const earlier = ctx.sessionManager
      .getEntries()
      .flatMap((entry) => (entry.type === "custom" && entry.customType === ENTRY ? [entry] : []))
      .at(-1)?.data as Remembered | undefined;
    const isNew = earlier?.view !== name;
    const from = isNew ? earlier?.view : undefined;
    const warn = (warning: string) => tell(ctx, `cowfs: ${warning}`, "warning");
    const view = new View({ project: ctx.cwd, name, from, warn });
    this.#opened = { view, files: new Files(view) };
    this.mode = earlier?.mode;
    await this.announce(ctx);
    if (isNew) this.remember();
  }

  /** Keeps the view for a resumed conversation, unless it holds nothing. */
  async end(ctx: ExtensionContext, { goesOn }: { goesOn: boolean }) {
    if (!this.view.isAttached) return;
    try {
      if (goesOn) return;
      const status: Status = await this.view.call("status");
      const isPending = status.pending_changes > 0 || status.tainted_paths.length > 0;
      if (isPending && ctx.mode === "tui") {
        // Pi's screen is going, and it keeps no session in which the model has not spoken.
        const farewell = `cowfs: changes are pending; \`cowfs --view ${this.view.name} diff\`\n`;
        process.once("exit", () => process.stderr.write(farewell));
      }
      // A through view that stayed would keep the next conversation from having one.
      const stays = isPending || (status.visibility === "on-commit" && (await this.#canUndo()));
      await this.view.call(stays ? "unmount" : "drop");
    } catch (error) {
      if ((error as { code?: string }).code !== "busy") throw error;
      tell(ctx, `cowfs: view ${this.view.name} is in use, and stays mounted`);
    } finally {
      await this.view.close();
    }
  }

  remember() {
    this.#pi.appendEntry<Remembered>(ENTRY, { view: this.view.name, mode: this.mode });
  }

  /** The model would otherwise go on from files that are no longer there. */
  tellModel(content: string) {
    this.#pi.sendMessage({ customType: ENTRY, content, display: false }, { triggerTurn: false });
  }

  /** One at a time, so that no commit or abort splits a tool's call. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    const turn = this.#turns.then(work);
    this.#turns = turn.catch(() => {});
    return turn;
  }

  /** Brings the footer up to date, and tells of new taints. */
  async refresh(ctx: ExtensionContext): Promise<Status> {
    const status: Status = await this.view.call("status");
    ctx.ui.setStatus(ENTRY, `cowfs ${status.mode}: ${status.pending_changes} pending`);
    const taints = listed(status.tainted_paths);
    if (taints && taints !== this.#toldTaints) {
      const hint = "/sandbox-abort --keep-outside rewinds everything else";
      tell(
        ctx,
        `cowfs: tainted, since also edited outside the view:\n${taints}\n${hint}`,
        "warning",
      );
    }
    this.#toldTaints = taints;
    return status;
  }

  /** Tells of pending changes. */
  async announce(ctx: ExtensionContext) {
    const { pending_changes: count, visibility } = await this.refresh(ctx);
    if (!count) return;
    const where = visibility === "immediate" ? "already in the project" : "not yet in the project";
    const next = ctx.hasUI
      ? "/sandbox-diff, /sandbox-review, /sandbox-commit or /sandbox-abort"
      : `\`cowfs --view ${this.view.name} diff\`, \`commit\` or \`abort\``;
    tell(ctx, `cowfs: ${changes(count)} pending, ${where}: ${next}`);
  }

  /** A refusal, too, shows that there is something to undo. */
  #canUndo(): Promise<boolean> {
    return this.view.call("undo", { dry_run: true }).then(
      ({ op }) => op !== null,
      () => true,
    );
  }
}

/** Pi's own ids begin with the time, and those of `--session-id` can be too long for a name. */
function viewName(sessionId: string): string {
  return `pi-${createHash("sha256").update(sessionId).digest("hex").slice(0, 12)}`;
}
