/** One of the page's own sentences, with its `code` and **stress**. */
export function Prose({ text }: { text: string }) {
  const pieces = text.split(/(`[^`]+`|\*\*[^*]+\*\*)/).map((piece) => {
    if (piece.startsWith("`")) return <code>{piece.slice(1, -1)}</code>;
    return piece.startsWith("**") ? <strong>{piece.slice(2, -2)}</strong> : piece;
  });
  return <>{pieces}</>;
}
