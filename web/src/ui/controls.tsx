import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";
import { useText } from "../text";

interface ChoiceProps<Value extends string> {
  label: string;
  value: Value | undefined;
  choices: Record<Value, string>;
  onChoose: (value: Value) => void;
}

/** A row of radio buttons that looks like one switch. */
export function Switch<Value extends string>({ label, value, choices, onChoose }: ChoiceProps<Value>) {
  const name = useId();
  return (
    <div class="switch" role="radiogroup" aria-label={label}>
      {(Object.keys(choices) as Value[]).map((choice) => (
        <label key={choice}>
          <input type="radio" name={name} checked={choice === value} onChange={() => onChoose(choice)} />
          <span>{choices[choice]}</span>
        </label>
      ))}
    </div>
  );
}

export function Select<Value extends string>(props: ChoiceProps<Value> & { flag?: string }) {
  const { label, flag, value, choices, onChoose } = props;
  return (
    <Field label={label} flag={flag}>
      <select value={value} onChange={(event) => onChoose(event.currentTarget.value as Value)}>
        {(Object.keys(choices) as Value[]).map((choice) => (
          <option key={choice} value={choice}>
            {choices[choice]}
          </option>
        ))}
      </select>
    </Field>
  );
}

interface TextFieldProps {
  label: string;
  flag?: string;
  value: string;
  placeholder?: string;
  onEdit: (value: string) => void;
}

export function TextField({ label, flag, onEdit, ...input }: TextFieldProps) {
  return (
    <Field label={label} flag={flag}>
      <input type="text" {...VERBATIM} {...input} onInput={(event) => onEdit(event.currentTarget.value)} />
    </Field>
  );
}

/** Keeps the browser from correcting data as if it were prose. */
export const VERBATIM = { spellcheck: false, autocomplete: "off", autocapitalize: "off" } as const;

/** A field shows its flag too, to tie it to the commands at the foot of the page. */
function Field({ label, flag, children }: { label: string; flag?: string; children: ComponentChildren }) {
  return (
    <label class="field">
      <span>
        {label} {flag && <code>{flag}</code>}
      </span>
      {children}
    </label>
  );
}

interface CheckboxProps {
  checked: boolean;
  onToggle: (checked: boolean) => void;
  children: ComponentChildren;
}

export function Checkbox({ checked, onToggle, children }: CheckboxProps) {
  return (
    <label class="checkbox">
      <input type="checkbox" checked={checked} onChange={(event) => onToggle(event.currentTarget.checked)} />
      <span>{children}</span>
    </label>
  );
}

interface ButtonProps {
  /** Unlike `disabled`, this lets the button keep the keyboard's focus. */
  isOff: boolean;
  onClick: () => void;
  class?: string;
  "aria-label"?: string;
  children: ComponentChildren;
}

export function Button({ isOff, onClick, ...rest }: ButtonProps) {
  return <button {...rest} aria-disabled={isOff} onClick={isOff ? undefined : onClick} />;
}

export function CopyButton({ text }: { text: string }) {
  const { own } = useText();
  const [copied, setCopied] = useState<string>();
  // Browsers offer no clipboard on plain HTTP. The text can still be selected.
  if (!isSecureContext) return null;
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => setCopied(text),
      () => setCopied(undefined),
    );
  return (
    <button class="small" aria-live="polite" onClick={() => void copy()}>
      {copied === text ? own.copied : own.copy}
    </button>
  );
}
