// Takes files that are chosen or dropped, and says why one cannot be used.
import { useState } from "preact/hooks";
import { call, useAnswer } from "../engine/client";
import type { FileFault } from "../engine/files";
import { useText } from "../text";
import { Select } from "../ui/controls";
import { Notice } from "../ui/notice";
import { Prose } from "../ui/prose";
import type { Content } from "./scenario";

const ENCODINGS = {
  "utf-8": "UTF-8",
  gb18030: "GBK / GB18030",
  big5: "Big5",
  shift_jis: "Shift JIS",
  "windows-1252": "Windows-1252",
};
type Encoding = keyof typeof ENCODINGS;

type Deliver = (named: { name: string; content: Content }[]) => Promise<void> | void;

export function useFiles(key: string[], onRead: Deliver) {
  const [encoding, setEncoding] = useState<Encoding>("utf-8");
  const [faults, setFaults] = useState<{ file: File; fault: FileFault }[]>([]);
  const [isDragging, setIsDragging] = useState(false);
  const [isReading, setIsReading] = useState(false);

  async function readAll(files: File[], deliver: Deliver, as: Encoding) {
    const named = [];
    const failed = [];
    for (const file of files.sort((one, other) => one.name.localeCompare(other.name, "en", { numeric: true }))) {
      const content = await call("readFile", file, as, key);
      if (typeof content === "string") failed.push({ file, fault: content });
      else named.push({ name: file.name, content });
    }
    setFaults(failed);
    await deliver(named);
  }

  function read(files: File[], deliver = onRead, as = encoding) {
    setIsReading(true);
    void readAll(files, deliver, as).finally(() => setIsReading(false));
  }

  function chooseEncoding(chosen: Encoding) {
    setEncoding(chosen);
    const undecoded = faults.filter(({ fault }) => fault === "notText").map(({ file }) => file);
    if (undecoded.length > 0) read(undecoded, onRead, chosen);
  }

  const onFiles = (handle: (files: File[]) => void) => (event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setIsDragging(event.type === "dragover");
    handle(Array.from(event.dataTransfer.files));
  };
  const ignore = onFiles(() => undefined);
  const dropTarget = { onDragOver: ignore, onDragLeave: ignore, onDrop: onFiles(read) };
  return { encoding, faults, isDragging, isReading, read, chooseEncoding, dropTarget };
}

export function FilePicker({ files }: { files: ReturnType<typeof useFiles> }) {
  const { own } = useText();
  const { value: limitBytes = 0 } = useAnswer(() => call("maxTextBytes"), []);
  const limit = `${Math.round(limitBytes / 2 ** 20)} MiB`;
  return (
    <>
      <div class="dropzone row">
        <label class="button">
          {own.chooseFiles}
          <input
            class="unseen"
            type="file"
            multiple
            onChange={({ currentTarget: input }) => {
              files.read(Array.from(input.files ?? []));
              // Otherwise the same file, once corrected, could not be chosen again.
              input.value = "";
            }}
          />
        </label>
        <span class="hint">{own.dropHint(limit)}</span>
        <Select label={own.encoding} value={files.encoding} choices={ENCODINGS} onChoose={files.chooseEncoding} />
      </div>
      {files.faults.map(({ file, fault }) => (
        <Notice>
          <b>{file.name}</b> <Prose text={own.fileFaults[fault](limit)} />
        </Notice>
      ))}
    </>
  );
}
