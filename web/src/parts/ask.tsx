// Part 3: a day dragged across the versions gives its slice, and an order gives its history.
import type { TargetedMouseEvent, TargetedPointerEvent } from "preact";
import { useRef, useState } from "preact/hooks";
import { monthAndDay } from "../days";
import type { Lesson, Slice } from "../engine/lesson";
import { useText } from "../text";
import { DAY_AFTER, DAYS_AND_AFTER, KEY, MAIN_COLUMNS } from "../tutorial";
import { Chain, isSameVersion } from "../ui/bars";
import { Sql } from "../ui/code";
import { Panel, Part } from "../ui/part";
import { DataTable } from "../ui/table";

const SELECT = "select * from order_zip";
const DRAG_PIXELS = 8;

export function Ask({ lesson }: { lesson: Lesson }) {
  const { ask, rowCount } = useText();
  const [position, setPosition] = useState(1);
  const [order, setOrder] = useState("30001");
  const slice = lesson.slices[position];
  const history = lesson.histories[order];
  if (!slice || !history) return null;

  const [first = "", ...rest] = slice.condition.split(" and ");
  const sliceSql = [SELECT, `where ${first}`, ...rest.map((clause) => `  and ${clause}`)];
  return (
    <Part name="ask">
      <div class="asking">
        <Panel title={ask.timeline} aside={ask.hint} class="chart">
          <Timeline lesson={lesson} slice={slice} order={order} onDay={setPosition} onOrder={setOrder} />
        </Panel>
        <Panel title={ask.slice(slice.day)} aside={rowCount(slice.rows.rows.length)} class="slice">
          <Sql label={ask.sliceSql} lines={sliceSql} lit={[1, 2]} />
          <DataTable label={ask.slice(slice.day)} grid={slice.rows} only={MAIN_COLUMNS} isOrders />
          {slice.day === DAY_AFTER && <p class="hint">{ask.future}</p>}
        </Panel>
        <Panel title={ask.showHistory(order)} aside={rowCount(history.rows.length)} class="history">
          <Sql label={ask.historySql} lines={[`${SELECT} where ${KEY} = '${order}' order by start_time`]} />
          <DataTable label={ask.showHistory(order)} grid={history} isOrders />
        </Panel>
      </div>
    </Part>
  );
}

interface TimelineProps {
  lesson: Lesson;
  slice: Slice;
  order: string;
  onDay: (position: number) => void;
  onOrder: (order: string) => void;
}

function Timeline({ lesson, slice, order, onDay, onOrder }: TimelineProps) {
  const { ask, date } = useText();
  const days = DAYS_AND_AFTER;
  const position = days.indexOf(slice.day);
  const histories = Object.entries(lesson.histories);

  const pressed = useRef<PointerEvent>();

  function pickDay({ currentTarget: tracks, clientX }: TargetedMouseEvent<HTMLElement>) {
    const starts = Array.from(tracks.querySelectorAll(".axis .day"), (day) => day.getBoundingClientRect().left);
    const under = starts.findLastIndex((start) => start <= clientX);
    onDay(Math.max(0, under));
  }

  // A finger that comes down may be about to scroll, so nothing is picked until it moves sideways or is lifted.
  function drag(event: TargetedPointerEvent<HTMLElement>) {
    const { currentTarget: tracks, pointerId, clientX, clientY } = event;
    if (!pressed.current || event.buttons === 0) return;
    const [across, down] = [clientX - pressed.current.clientX, clientY - pressed.current.clientY];
    if (Math.abs(across) > Math.max(DRAG_PIXELS, Math.abs(down))) tracks.setPointerCapture(pointerId);
    if (tracks.hasPointerCapture(pointerId)) pickDay(event);
  }

  function press(event: PointerEvent) {
    pressed.current = event;
    // A touch is captured by what it lands on, which would count as a drag.
    (event.target as Element).releasePointerCapture(event.pointerId);
  }

  function pick(event: TargetedMouseEvent<HTMLElement>) {
    const hit = (event.target as Element).closest(".bar")?.closest<HTMLElement>("[data-order]")?.dataset.order;
    if (hit) onOrder(hit);
    pickDay(event);
  }

  return (
    <div class="timeline" style={{ "--position": position }}>
      <input
        class="unseen"
        type="range"
        aria-label={ask.day}
        aria-valuetext={date(slice.day)}
        max={days.length - 1}
        value={position}
        onInput={(event) => onDay(event.currentTarget.valueAsNumber)}
      />
      <div class="orders">
        {histories.map(([key]) => (
          <button key={key} aria-label={ask.showHistory(key)} aria-pressed={key === order} onClick={() => onOrder(key)}>
            {key}
          </button>
        ))}
      </div>
      <div class="tracks" onPointerDown={press} onPointerMove={drag} onClick={pick}>
        <div class="lane axis" aria-hidden="true">
          {days.map((day) => (
            <span key={day} class="day">
              {monthAndDay(day)}
            </span>
          ))}
          <span>…</span>
        </div>
        {histories.map(([key, history]) => (
          <div key={key} data-order={key} role="group" aria-label={key}>
            <Chain
              history={history}
              days={days}
              isLit={(version) => slice.rows.versions.some((held) => isSameVersion(held, version))}
            />
          </div>
        ))}
        <div class="cursor" aria-hidden="true">
          <b>‹ {monthAndDay(slice.day)} ›</b>
        </div>
      </div>
    </div>
  );
}
