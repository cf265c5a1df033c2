import type { ComponentChildren } from "preact";
import type { Failure } from "../engine/failure";
import { useText } from "../text";

interface Props {
  title?: string;
  isWarning?: boolean;
  children: ComponentChildren;
}

export function Notice({ title, isWarning, children }: Props) {
  return (
    <div class={`notice ${isWarning ? "changed" : "broken"}`} role={isWarning ? "status" : "alert"}>
      {title && <strong>{title}</strong>}
      <p>{children}</p>
    </div>
  );
}

/** The core's message, word for word, under a heading in the page's language. */
export function Refusal({ failure }: { failure: Failure }) {
  const { own } = useText();
  return (
    <Notice title={own.refusals[failure.code] ?? own.otherRefusal}>
      <span lang="en">{failure.message}</span>
    </Notice>
  );
}
