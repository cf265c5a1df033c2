import type { ComponentChildren } from "preact";
import type { Failure } from "../engine/failure";
import { wordHint } from "../own/hints";
import { useText } from "../text";

interface Props {
  title?: string;
  isWarning?: boolean;
  footer?: ComponentChildren;
  children: ComponentChildren;
}

export function Notice({ title, isWarning, footer, children }: Props) {
  return (
    <div class={`notice ${isWarning ? "changed" : "broken"}`} role={isWarning ? "status" : "alert"}>
      {title && <strong>{title}</strong>}
      <p>{children}</p>
      {footer}
    </div>
  );
}

/** The core's fault and the ways out that the page offers. The core quotes users' text, so none goes through Prose. */
export function Refusal({ failure: { code, fault, hints } }: { failure: Failure }) {
  const { own } = useText();
  const ways = hints.flatMap(({ text, controls }) => {
    if (controls.length === 0) return <li lang="en">{text}</li>;
    const sentence = wordHint(own, controls);
    return sentence ? <li>{sentence}</li> : [];
  });
  return (
    <Notice title={own.refusals[code] ?? own.otherRefusal} footer={ways.length > 0 && <ul>{ways}</ul>}>
      <span lang="en">{fault}</span>
    </Notice>
  );
}
