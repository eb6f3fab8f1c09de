// What Pi's file tools do their work with. Each set of operations serves one call.

import { join } from "node:path";
import type {
  EditOperations,
  FindOperations,
  LsOperations,
  ReadOperations,
  WriteOperations,
} from "@earendil-works/pi-coding-agent";
import type { Entry } from "../client/index.js";
import type { Conversation } from "./conversation.ts";

const IMAGES: [RegExp, string][] = [
  [/^\x89PNG\r\n/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF....WEBP/s, "image/webp"],
];

export function reading({ files }: Conversation): ReadOperations {
  return {
    access: async (path) => void (await files.existing(path)),
    readFile: async (path) => (await files.read(path)).data,
    async *createReadStream(path) {
      for await (const { data } of files.pieces(path)) yield data;
    },
    async detectImageMimeType(path) {
      const start = (await files.pieces(path, 12).next()).value.data.toString("latin1");
      return IMAGES.find(([signature]) => signature.test(start))?.[1];
    },
  };
}

export function writing({ files }: Conversation): WriteOperations {
  return {
    mkdir: async () => {}, // A write makes its parents.
    writeFile: async (path, text) => void (await files.write(path, text)),
  };
}

export function editing({ files }: Conversation): EditOperations {
  let version: string | undefined;
  return {
    access: async (path) => void (await files.existing(path)),
    async readFile(path) {
      const read = await files.read(path);
      version = read.version;
      return read.data;
    },
    writeFile: async (path, text) => void (await files.write(path, text, { version })),
  };
}

export function listing({ files }: Conversation): LsOperations {
  return {
    exists: async (path) => (await files.place(path)).entry !== undefined,
    readdir: (path) => files.names(path),
    async stat(path) {
      const { entry } = await files.place(path);
      return { isDirectory: () => entry?.type === "directory" };
    },
  };
}

export function finding(
  conversation: Conversation,
  signal: AbortSignal | undefined,
): FindOperations {
  const { view, files } = conversation;
  return {
    exists: listing(conversation).exists,
    async glob(pattern, directory, { limit }) {
      const path = await files.inView(directory);
      const { entries }: { entries: Entry[] } = await view.call(
        "find",
        { pattern, path, limit },
        { signal },
      );
      const start = path === "." ? 0 : path.length + 1;
      return entries.map((entry) =>
        join(entry.path.slice(start), entry.type === "directory" ? "/" : ""),
      );
    },
  };
}
