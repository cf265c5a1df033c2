import type { ComponentChildren } from "preact";
import type { Failure } from "../engine/failure";
import { wordHint, wordMessage } from "../own/messages";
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

/** One of the core's messages. It quotes users' text, so it never goes through Prose. */
export function CoreMessage({ message }: { message: string }) {
  const worded = wordMessage(useText().own, message);
  return worded ? <>{worded}</> : <span lang="en">{message}</span>;
}

/** The core's fault, and the ways out that the page offers. Only a file has a separator to choose. */
export function Refusal({ failure: { code, fault, hints }, isOfFile }: { failure: Failure; isOfFile?: boolean }) {
  const { own } = useText();
  const ways = hints.flatMap(({ text, controls }): ComponentChildren[] => {
    if (controls.length === 0) return [<CoreMessage message={text} />];
    const sentence = wordHint(own, controls);
    return sentence ? [sentence] : [];
  });
  if (isOfFile && hints.some(({ controls }) => controls.includes("delimiter"))) ways.push(own.checkDelimiter);
  const list = ways.length > 0 && (
    <ul>
      {ways.map((way) => (
        <li>{way}</li>
      ))}
    </ul>
  );
  return (
    <Notice title={own.refusals[code] ?? own.otherRefusal} footer={list}>
      <CoreMessage message={fault} />
    </Notice>
  );
}
