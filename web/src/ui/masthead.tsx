import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { type Language, useText } from "../text";
import { PARTS, type PartName } from "./part";

export function Masthead({ language, onLanguage }: { language: Language; onLanguage: (chosen: Language) => void }) {
  const text = useText();
  const current = useCurrentPart();
  const other = language === "zh" ? "en" : "zh";
  return (
    <header class="masthead">
      <a class="brand" href="#top">
        <img src="./icon.svg" alt="" width="24" height="24" />
        lalian
      </a>
      <nav aria-label={text.page.parts}>
        {PARTS.map((part, position) => (
          <a key={part} href={`#${part}`} aria-current={part === current ? "location" : undefined}>
            <span class="number">{position + 1}</span>
            {text[part].name}
          </a>
        ))}
      </nav>
      <div class="row">
        <button class="quiet" lang={other} onClick={() => onLanguage(other)}>
          {other === "zh" ? "中文" : "English"}
        </button>
        <ThemeSwitch />
      </div>
    </header>
  );
}

const THEME_KEY = "lalian.theme";

/** Storage may be switched off. The theme then lasts until the page is reloaded. */
function withStorage<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

function ThemeSwitch() {
  const [chosen, setChosen] = useState(() => withStorage((storage) => storage.getItem(THEME_KEY)));
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  useLayoutEffect(() => {
    if (!chosen) return;
    document.documentElement.dataset.theme = chosen;
    withStorage((storage) => storage.setItem(THEME_KEY, chosen));
  }, [chosen]);
  return (
    <button
      class="quiet"
      aria-label={useText().page.darkTheme}
      aria-pressed={isDark}
      onClick={() => setChosen(isDark ? "light" : "dark")}
    >
      <svg viewBox="0 0 20 20" width="18" height="18" aria-hidden="true">
        <circle cx="10" cy="10" r="8" fill="none" stroke="currentColor" stroke-width="1.8" />
        <path d="M10 2a8 8 0 0 1 0 16z" fill="currentColor" />
      </svg>
    </button>
  );
}

function useCurrentPart(): PartName | undefined {
  const [current, setCurrent] = useState<PartName>();
  useEffect(() => {
    const isReached = (part: PartName) =>
      (document.getElementById(part)?.getBoundingClientRect().top ?? Infinity) < innerHeight / 3;
    const update = () => setCurrent(PARTS.findLast(isReached));
    addEventListener("scroll", update, { passive: true });
    return () => removeEventListener("scroll", update);
  }, []);
  return current;
}
