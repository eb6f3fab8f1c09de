export { below, Files } from "./files.js";
export { CowfsError, program } from "./server.js";
export { changedVariables, View } from "./view.js";

/** @typedef {import("./records.js").Change} Change */
/** @typedef {import("./records.js").Ended} Ended */
/** @typedef {import("./records.js").Entry} Entry */
/** @typedef {import("./records.js").Match} Match */
/** @typedef {import("./records.js").Status} Status */
/** @typedef {import("./server.js").Server} Server */
