// A slash command's text as arguments. Quotes and backslashes are a shell's; nothing is expanded.

const PART = /\s+|'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|([^\s'"\\]+)|(.)/gs;

export function split(text: string): string[] {
  const words: string[] = [];
  let isOpen = false;
  for (const [, single, double, escaped, plain, stray] of text.matchAll(PART)) {
    if (stray) throw new Error(`a ${stray} is left open, so nothing was done`);
    const part = single ?? double?.replace(/\\(["\\])/g, "$1") ?? escaped ?? plain;
    if (part !== undefined) words.push((isOpen ? words.pop() : "") + part);
    isOpen = part !== undefined;
  }
  return words;
}

/** Makes `--from` and `--to` of the checkpoints that come before any path. */
export function withCheckpoints(words: string[], names: string[]): string[] {
  const given = words.map((word) => word.split("=")[0].replace("--review", "--from"));
  const flags = ["--from", "--to"].filter((flag) => !given.includes(flag));
  return words.map((word, index) => {
    const isValue = ["--from", "--to"].includes(words[index - 1]);
    if (isValue || (word.startsWith("-") && word !== "--")) return word;
    if (!/^\d+$/.test(word) && !names.includes(word)) flags.length = 0;
    return flags.length ? `${flags.shift()}=${word}` : word;
  });
}
