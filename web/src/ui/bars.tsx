// Draws versions as bars over a row of days. A closed row ends in teeth, and an open one in an arrow.
import type { Version } from "lalian-wasm";
import type { Grid, Zipper } from "../engine/grid";
import { useText } from "../text";
import { PAID, STATUS } from "../tutorial";

export function isPaid({ columns, rows }: Grid, row: number): boolean {
  return rows[row]?.[columns.indexOf(STATUS)] === PAID;
}

export function isSameVersion(one: Version, other: Version): boolean {
  return one.start === other.start && one.key.join() === other.key.join();
}

/** The grid lines between which a version lies, where each day is a column. */
export function gridColumn({ start, close }: Version, days: string[]): string {
  return `${days.indexOf(start) + 1} / ${close && days.includes(close) ? days.indexOf(close) + 1 : -1}`;
}

interface Props {
  /** The versions of one order. */
  history: Zipper;
  days: string[];
  isLit?: (version: Version) => boolean;
}

export function Chain({ history, days, isLit = () => true }: Props) {
  const text = useText();
  const bars = history.versions.map((version, row) => {
    const status = isPaid(history, row) ? "paid" : "unpaid";
    const shape = `${version.close ? "ends" : "open"} ${history.versions[row - 1]?.close === version.start ? "joins" : ""}`;
    const [from, to] = history.rows[row]?.slice(-2) ?? [];
    return (
      <span
        key={version.start}
        class={`bar ${status} ${shape} ${isLit(version) ? "lit" : ""}`}
        style={{ gridColumn: gridColumn(version, days) }}
        role="img"
        aria-label={text.ask.version(text[status], from ?? "", to ?? "")}
      >
        {text[status]}
      </span>
    );
  });
  return <div class="lane">{bars}</div>;
}
