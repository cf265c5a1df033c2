// Holds the visitor's scenario: restored after a reload, opened from a link, and one step of undo for what discards rows.
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Lesson } from "../engine/lesson";
import { fromLink, isLink, recall, remember } from "./saving";
import { type Scenario, tutorialScenario } from "./scenario";

export type Edit = (scenario: Scenario) => Scenario;

export function useScenario(lesson: Lesson) {
  const example = useMemo(() => tutorialScenario(lesson), [lesson]);
  const [state, setState] = useState<{ now: Scenario; before?: Scenario }>(() => ({ now: recall() ?? example }));
  const [hasBadLink, setHasBadLink] = useState(false);

  const edit = (change: Edit) => setState(({ now }) => ({ now: change(now) }));
  const replace = (change: Edit) => setState(({ now }) => ({ now: change(now), before: now }));
  const undo = state.before && (() => setState(({ now, before }) => ({ now: before ?? now })));

  useEffect(() => remember(state.now), [state.now]);
  useEffect(() => {
    async function openLink() {
      if (!isLink(location.hash)) return;
      const shared = await fromLink(location.hash);
      setHasBadLink(!shared);
      if (shared) replace(() => shared);
      // If the link stayed in the address, a reload would undo the edits made since.
      history.replaceState(null, "", "#own");
      document.getElementById("own")?.scrollIntoView({ behavior: "instant" });
    }
    const listener = () => void openLink();
    listener();
    addEventListener("hashchange", listener);
    return () => removeEventListener("hashchange", listener);
  }, []);

  return { scenario: state.now, example, hasBadLink, edit, replace, undo };
}
