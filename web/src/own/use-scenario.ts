// Holds the visitor's scenario: restored after a reload, opened from a link, and undo for what discards rows.
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Lesson } from "../engine/lesson";
import { fromLink, isLink, recall, remember } from "./saving";
import { isSameScenario, type Scenario, tutorialScenario } from "./scenario";

const UNDO_STEPS = 10;

export type Edit = (scenario: Scenario) => Scenario;

export function useScenario(lesson: Lesson) {
  const example = useMemo(() => tutorialScenario(lesson), [lesson]);
  const [state, setState] = useState(() => ({ now: recall() ?? example, before: [] as Scenario[] }));
  const [hasBadLink, setHasBadLink] = useState(false);
  const [isSaved, setIsSaved] = useState(true);

  const edit = (change: Edit) => setState(({ now }) => ({ now: change(now), before: [] }));
  // The second click of a double click changes nothing, and so is no step to undo.
  const replace = (change: Edit) =>
    setState((old) => {
      const now = change(old.now);
      return isSameScenario(now, old.now) ? old : { now, before: [old.now, ...old.before].slice(0, UNDO_STEPS) };
    });
  const undo = () => setState(({ now, before: [last = now, ...before] }) => ({ now: last, before }));

  useEffect(() => setIsSaved(remember(state.now)), [state.now]);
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

  return { scenario: state.now, example, hasBadLink, isSaved, edit, replace, undo, canUndo: state.before.length > 0 };
}
