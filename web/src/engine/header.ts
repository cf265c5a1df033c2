// Finds the separator and the header of a file whose key may not be known yet. The core finds them by the key.
import { parseCsv, type TextOptions } from "lalian-wasm";
import { hasColumn } from "../own/scenario";
import { consume } from "./grid";

/** Of two that fit as well, the first wins: values hold commas far more often than the others. */
const DELIMITERS = ["\u0001", "\t", ";", "|", ","];
const TITLE_LINES = 20;
const SAMPLE_CHARS = 1 << 16;

export interface Header {
  delimiter: string;
  names: string[];
}

function shapeOf(text: string, options: TextOptions) {
  try {
    return consume(parseCsv(text, options), ({ columns, length }) => ({ columns, length }));
  } catch {
    return undefined;
  }
}

/** The first line that names the key; or else the first that is wider than those above it, and fits those below. */
export function findHeader(text: string, key: string[], chosen: string): Header | undefined {
  const sample = text.length <= SAMPLE_CHARS ? text : text.slice(0, text.lastIndexOf("\n", SAMPLE_CHARS) + 1);
  const lines = sample.split(/[\r\n]+/, TITLE_LINES + 1);
  const candidates = (chosen ? [chosen] : DELIMITERS).flatMap((delimiter) => {
    let widest = 0;
    return lines.flatMap((line, above) => {
      const names = shapeOf(line, { delimiter })?.columns ?? [];
      if (names.length <= widest) return [];
      widest = names.length;
      return { delimiter, names, above };
    });
  });
  // Values hardly ever hold a tab, whereas any line may hold a comma by chance.
  const doubt = ({ delimiter }: Header) => Number(delimiter >= " ");
  candidates.sort(
    (one, other) => doubt(one) - doubt(other) || one.above - other.above || other.names.length - one.names.length,
  );

  const namesKey = ({ names }: Header) => key.length > 0 && key.every((column) => hasColumn(names, column));
  const fits = ({ delimiter, names, above }: (typeof candidates)[number]) =>
    names.length > 1 && (shapeOf(sample, { delimiter, key: names })?.length ?? -1) >= Math.min(above, 1);
  return candidates.find(namesKey) ?? candidates.find(fits);
}
