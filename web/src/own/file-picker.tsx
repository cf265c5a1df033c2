// The controls for files: choosing or dropping them, and how each is read.
import { useState } from "preact/hooks";
import { call, useAnswer } from "../engine/client";
import { useText } from "../text";
import { Select } from "../ui/controls";
import { Notice } from "../ui/notice";
import { Prose } from "../ui/prose";
import type { Source } from "./scenario";
import type { useFiles } from "./use-files";

const ENCODINGS: Record<string, string> = {
  "utf-8": "UTF-8",
  gb18030: "GBK / GB18030",
  big5: "Big5",
  shift_jis: "Shift JIS",
  "windows-1252": "Windows-1252",
  "utf-16le": "UTF-16 LE",
  "utf-16be": "UTF-16 BE",
};

export function useDropTarget(onFiles: (files: File[]) => void) {
  const [isDragging, setIsDragging] = useState(false);
  function onDrag(event: DragEvent) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setIsDragging(event.type === "dragover");
    if (event.type === "drop") onFiles(Array.from(event.dataTransfer.files));
  }
  return { isDragging, handlers: { onDragOver: onDrag, onDragLeave: onDrag, onDrop: onDrag } };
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
              files.add(Array.from(input.files ?? []));
              // Otherwise the same file, once corrected, could not be chosen again.
              input.value = "";
            }}
          />
        </label>
        <span class="hint">{own.dropHint(limit)}</span>
      </div>
      {files.faults.map(({ file, fault }) => (
        <Notice>
          <b>{file.name}</b> <Prose text={own.fileFaults[fault](limit)} />
        </Notice>
      ))}
    </>
  );
}

interface FileLineProps {
  name: string;
  source: Source | undefined;
  onReread: (change: Partial<Source>) => void;
}

export function FileLine({ name, source, onReread }: FileLineProps) {
  const { own } = useText();
  return (
    <div class="row file">
      <code>{name}</code>
      {source && (
        <>
          <Select
            label={own.encoding}
            value={source.encoding}
            choices={ENCODINGS}
            onChoose={(encoding) => onReread({ encoding })}
          />
          <Select
            label={own.delimiter}
            value={source.delimiter}
            choices={own.delimiters}
            onChoose={(delimiter) => onReread({ delimiter })}
          />
        </>
      )}
    </div>
  );
}
