// The page: a masthead, the opening figure, and the lesson's five parts.
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { call, useAnswer } from "./engine/client";
import type { Lesson } from "./engine/lesson";
import { Own } from "./own/own";
import { Ask } from "./parts/ask";
import { Break } from "./parts/break";
import { Hero } from "./parts/hero";
import { How } from "./parts/how";
import { Why } from "./parts/why";
import { type Language, TextContext, TEXTS, useText } from "./text";
import { Masthead } from "./ui/masthead";
import { Notice } from "./ui/notice";

function firstLanguage(): Language {
  const wanted = new URLSearchParams(location.search).get("lang") ?? navigator.language;
  return wanted.startsWith("zh") ? "zh" : "en";
}

export function App() {
  const [language, setLanguage] = useState(firstLanguage);
  const { value: lesson, failure } = useAnswer(() => call("lesson"), []);
  const text = TEXTS[language];

  useLayoutEffect(() => {
    document.documentElement.lang = text.locale;
    document.title = text.page.title;
  }, [text]);

  function chooseLanguage(chosen: Language) {
    // In the address, the choice outlives a reload and travels with a link.
    history.replaceState(null, "", `?lang=${chosen}${location.hash}`);
    setLanguage(chosen);
  }

  return (
    <TextContext.Provider value={text}>
      <a class="skip button" href="#why">
        {text.page.skip}
      </a>
      <Masthead language={language} onLanguage={chooseLanguage} />
      <main>
        <Hero lesson={lesson} />
        {failure && <Notice title={text.page.cannotStart}>{failure.fault}</Notice>}
        {lesson && <Parts lesson={lesson} />}
      </main>
      <Footer />
    </TextContext.Provider>
  );
}

/** Parts appear and grow as the worker answers, so the address's part is kept in view until the visitor takes over. */
function holdAddressedPart() {
  const part = () => document.getElementById(location.hash.slice(1));
  const growth = new ResizeObserver(() => part()?.scrollIntoView({ behavior: "instant" }));
  growth.observe(document.body);
  for (const gesture of ["pointerdown", "wheel", "keydown", "input", "drop", "resize"]) {
    addEventListener(gesture, () => growth.disconnect(), { once: true, passive: true });
  }
}

function Parts({ lesson }: { lesson: Lesson }) {
  useEffect(holdAddressedPart, []);
  return (
    <>
      <Why lesson={lesson} />
      <How lesson={lesson} />
      <Ask lesson={lesson} />
      <Break />
      <Own lesson={lesson} />
    </>
  );
}

function Footer() {
  const { page } = useText();
  return (
    <footer>
      <p>{page.footer}</p>
      <p>{page.credit}</p>
    </footer>
  );
}
