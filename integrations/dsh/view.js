// The service `cowfs`: the named view that both providers work in.

import { resolve } from "node:path";
import { Files, View } from "cowfs-client";

export const name = "cowfs";

const KEYS = ["project", "view", "mode"];

/** @typedef {{ project: string, view: View, files: Files }} Cowfs */

/** @param {import("@deepseek-ai/cordis").Context} ctx @returns {Cowfs} */
export function cowfsOf(ctx) {
  return ctx.get(name);
}

/**
 * @param {import("@deepseek-ai/cordis").Context} ctx
 * @param {{ project?: string, view?: string, mode?: string }} [config]
 */
export async function apply(ctx, config = {}) {
  const unknown = Object.keys(config).find((key) => !KEYS.includes(key));
  if (unknown) throw new Error(`cowfs has no setting ${unknown}, only ${KEYS.join(", ")}`);
  const project = resolve(config.project ?? ".");
  const view = new View({
    project,
    name: config.view ?? (process.env.COWFS_VIEW || "dsh"),
    mode: config.mode,
    warn: say,
  });
  ctx.effect(() => () => leave(view));
  await view.attach();
  ctx.provide(name, { project, view, files: new Files(view) });
}

/** The view stays mounted, since another run may be using it. @param {View} view */
async function leave(view) {
  if (!view.isAttached) return;
  try {
    /** @type {import("cowfs-client").Status} */
    const { pending_changes: count, tainted_paths: taints } = await view.call("status");
    const next = `\`cowfs --view ${view.name} diff\`, \`commit\` or \`abort\``;
    if (count) say(`${count} pending in view ${view.name}: ${next}`);
    if (taints.length) say(`${taints.length} also edited outside the view; see \`cowfs status\``);
  } finally {
    await view.close();
  }
}

/** @param {string} text */
function say(text) {
  process.stderr.write(`cowfs: ${text.replace(/\p{Cc}/gu, " ")}\n`);
}
