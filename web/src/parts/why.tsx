// Part 1: what each way of keeping a table costs, and what it can answer.
import { useId, useState } from "preact/hooks";
import { monthAndDay } from "../days";
import type { Lesson } from "../engine/lesson";
import { useText } from "../text";
import { DAYS } from "../tutorial";
import { gridColumn, isPaid } from "../ui/bars";
import { Part } from "../ui/part";
import { Prose } from "../ui/prose";
import { Tag } from "../ui/table";

/** 1, 2, 5, 10, 20, … from one power of ten to another. */
function roundNumbers(from: number, to: number): number[] {
  const powers = Array.from({ length: to - from }, (_, step) => 10 ** (from + step));
  return [...powers.flatMap((power) => [power, 2 * power, 5 * power]), 10 ** to];
}

const SIZES = roundNumbers(3, 10);
const SHARES = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1];
const SPANS = [2, 3, 7, 14, 30, 90, 180, 365, 730, 1095];

const ANSWERS = {
  copies: ["yes", "yes", "slow"],
  latest: ["yes", "no", "no"],
  zipper: ["yes", "yes", "yes"],
} as const;
const TONES = { yes: "sound", slow: "slow", no: "broken" } as const;
type Way = keyof typeof ANSWERS;

export function Why({ lesson }: { lesson: Lesson }) {
  const { why, locale, roughly } = useText();
  const [size, setSize] = useState(1e10);
  const [share, setShare] = useState(0.01);
  const [days, setDays] = useState(365);
  const stored = { copies: size * days, latest: size, zipper: size + Math.round(size * share) * (days - 1) };
  const percent = (part: number) => part.toLocaleString(locale, { style: "percent", maximumSignificantDigits: 2 });

  return (
    <Part name="why">
      <div class="sliders">
        <Slider label={why.size} stops={SIZES} value={size} word={roughly} onSlide={setSize} />
        <Slider label={why.change} stops={SHARES} value={share} word={percent} onSlide={setShare} />
        <Slider label={why.days} stops={SPANS} value={days} word={roughly} onSlide={setDays} />
      </div>
      <div class="ways">
        {(Object.keys(ANSWERS) as Way[]).map((way) => (
          <WayCard key={way} way={way} lesson={lesson} rows={stored[way]} mostRows={stored.copies} />
        ))}
      </div>
      <p class="verdict" aria-live="polite">
        <Prose text={share === 1 ? why.noGain : why.verdict(percent(stored.zipper / stored.copies))} />
      </p>
      <p class="hint">{why.model}</p>
    </Part>
  );
}

interface SliderProps {
  label: string;
  stops: number[];
  value: number;
  word: (value: number) => string;
  onSlide: (value: number) => void;
}

function Slider({ label, stops, value, word, onSlide }: SliderProps) {
  const id = useId();
  const shown = word(value);
  return (
    <div class="slider">
      <label for={id}>{label}</label>
      <b aria-hidden="true">{shown}</b>
      <input
        id={id}
        type="range"
        max={stops.length - 1}
        value={stops.indexOf(value)}
        aria-valuetext={shown}
        onInput={(event) => onSlide(stops[event.currentTarget.valueAsNumber] ?? value)}
      />
    </div>
  );
}

function WayCard({ way, lesson, rows, mostRows }: { way: Way; lesson: Lesson; rows: number; mostRows: number }) {
  const { why, roughly } = useText();
  return (
    <div class={`panel way ${way}`}>
      <h3>{why[way].name}</h3>
      <p class="about">{why[way].about}</p>
      <Picture way={way} lesson={lesson} />
      <div>
        <p class="stored">
          <b>{roughly(rows)}</b> {why.stored}
        </p>
        <div class="meter" aria-hidden="true">
          <span style={{ width: `${(100 * rows) / mostRows}%` }} />
        </div>
      </div>
      <ul>
        {ANSWERS[way].map((answer, question) => (
          <li key={question}>
            {why.questions[question]} <Tag tone={TONES[answer]}>{why.answers[answer]}</Tag>
          </li>
        ))}
      </ul>
    </div>
  );
}

/** One block for each stored row: orders down, days across. */
function Picture({ way, lesson }: { way: Way; lesson: Lesson }) {
  const text = useText();
  const { all, days, histories } = lesson;
  const orders = Object.keys(histories);
  const copies = days.map(({ source }, day) =>
    source.rows.map(([order], row) => ({ order, column: `${day + 1}`, paid: isPaid(source, row) })),
  );
  const blocks = {
    copies: copies.flat(),
    latest: copies.at(-1) ?? [],
    zipper: all.versions.map((version, row) => ({
      order: version.key[0],
      column: gridColumn(version, DAYS),
      paid: isPaid(all, row),
    })),
  }[way];

  return (
    <figure>
      <div class="blocks" aria-hidden="true">
        {DAYS.map((day) => (
          <small key={day}>{monthAndDay(day)}</small>
        ))}
        {blocks.map(({ order, column, paid }) => (
          <span
            class={`swatch ${paid ? "paid" : "unpaid"}`}
            style={{ gridRow: `${orders.indexOf(order ?? "") + 2}`, gridColumn: column }}
          />
        ))}
      </div>
      <figcaption class="row hint">
        <b>{text.why.picture(blocks.length)}</b>
        <span class="row">
          <span class="swatch unpaid" />
          {text.unpaid}
          <span class="swatch paid" />
          {text.paid}
        </span>
      </figcaption>
    </figure>
  );
}
