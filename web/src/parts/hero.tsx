// The opening: the whole idea, in one order's two rows.
import { monthAndDay } from "../days";
import type { Zipper } from "../engine/grid";
import type { Lesson } from "../engine/lesson";
import { useText } from "../text";
import { DAYS_AND_AFTER, MAIN_COLUMNS } from "../tutorial";
import { Chain } from "../ui/bars";
import { Prose } from "../ui/prose";
import { DataTable } from "../ui/table";

const ORDER = "30001";

export function Hero({ lesson }: { lesson: Lesson | undefined }) {
  const { hero, page } = useText();
  const history = lesson?.histories[ORDER];
  return (
    <div class="hero" id="top">
      <div>
        <p class="kicker">{hero.kicker}</p>
        <h1>
          {hero.title[0]} <span>{hero.title[1]}</span>
        </h1>
        <p class="lead">
          <Prose text={hero.lead} />
        </p>
        <div class="row">
          <a class="button primary" href="#why">
            {hero.start}
          </a>
          <a class="button" href="#own">
            {hero.own}
          </a>
        </div>
      </div>
      {history ? <Anatomy history={history} /> : <p class="empty">{page.loading}</p>}
    </div>
  );
}

function Anatomy({ history }: { history: Zipper }) {
  const { hero } = useText();
  return (
    <figure class="panel anatomy">
      <figcaption>{hero.figure(ORDER)}</figcaption>
      <div class="lane axis" aria-hidden="true">
        {DAYS_AND_AFTER.map((day) => (
          <span key={day}>{monthAndDay(day)}</span>
        ))}
        <span>…</span>
      </div>
      <Chain history={history} days={DAYS_AND_AFTER} />
      <DataTable label={hero.figure(ORDER)} grid={history} only={MAIN_COLUMNS} isOrders />
      <dl>
        <dt>start_time</dt>
        <dd>{hero.startTime}</dd>
        <dt>end_time</dt>
        <dd>
          <Prose text={hero.endTime} />
        </dd>
      </dl>
    </figure>
  );
}
