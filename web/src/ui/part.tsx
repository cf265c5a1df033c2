import type { ComponentChildren } from "preact";
import { useText } from "../text";
import { Prose } from "./prose";

export const PARTS = ["why", "how", "ask", "break", "own"] as const;
export type PartName = (typeof PARTS)[number];

export function Part({ name, children }: { name: PartName; children: ComponentChildren }) {
  const text = useText()[name];
  return (
    <section id={name} class="part" aria-labelledby={`${name}-title`}>
      <header>
        <p class="number" aria-hidden="true">
          {PARTS.indexOf(name) + 1}
        </p>
        <h2 id={`${name}-title`}>{text.title}</h2>
        <p class="lead">
          <Prose text={text.lead} />
        </p>
      </header>
      {children}
    </section>
  );
}

interface PanelProps {
  title: string;
  aside?: ComponentChildren;
  class?: string;
  children: ComponentChildren;
}

export function Panel({ title, aside, class: kind = "", children }: PanelProps) {
  return (
    <div class={`panel ${kind}`}>
      <div class="panel-head">
        <h3>{title}</h3>
        {aside && <div class="aside">{aside}</div>}
      </div>
      {children}
    </div>
  );
}
