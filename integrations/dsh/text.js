// Text as dsh's tools expect it: strict UTF-8, and compared with Unix line ends.

import { FsError } from "@deepseek-ai/dsh-fs";

/** @param {string} text */
export function unixLines(text) {
  return text.replaceAll("\r\n", "\n");
}

/** A function for the pieces of one file, and then for none. @param {string} path */
export function decoded(path, { keepsMark = false } = {}) {
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: keepsMark });
  return (/** @type {Buffer | undefined} */ piece = undefined) => {
    if (piece?.includes(0)) throw new FsError(`${path} is a binary file`, "FS_NOT_TEXT");
    try {
      return decoder.decode(piece, { stream: piece !== undefined });
    } catch (cause) {
      throw new FsError(`${path} is not UTF-8 text`, "FS_NOT_TEXT", { cause });
    }
  };
}

/**
 * `stored` keeps every byte outside the matches, whichever line ends the file mixes.
 * @param {Buffer} data @param {import("@deepseek-ai/dsh-fs").FsEditRequest} edit
 * @param {string} path
 */
export function edited(data, { oldString, newString, replaceAll }, path) {
  const decode = decoded(path, { keepsMark: true });
  const text = decode(data) + decode();
  const before = unixLines(text);
  const old = unixLines(oldString);
  const kept = old ? before.split(old) : [before];
  if (kept.length === 1) throw new FsError(`old_string is not in ${path}`, "FS_EDIT_NOT_FOUND");
  if (kept.length > 2 && !replaceAll) {
    const message = `old_string is in ${path} ${kept.length - 1} times; extend it, or replace all`;
    throw new FsError(message, "FS_AMBIGUOUS_EDIT");
  }

  let at = 0;
  /** The stretch of `text` that became the next `length` characters of `before`. */
  const take = (/** @type {{ length: number }} */ { length }) => {
    const start = at;
    while (length-- > 0) at += text.startsWith("\r\n", at) ? 2 : 1;
    return text.slice(start, at);
  };
  const lineEnd = /\r?\n/.exec(text)?.[0] ?? "\n";
  const replacement = unixLines(newString).replaceAll("\n", lineEnd);
  const stored = kept.map((part) => [take(part), take(old)][0]).join(replacement);
  return { before, after: unixLines(stored), stored };
}
