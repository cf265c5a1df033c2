// The table's key and conventions.
import { useText } from "../text";
import { Checkbox, Select, TextField } from "../ui/controls";
import { Panel } from "../ui/part";
import { flagOf } from "./commands";
import type { Options } from "./scenario";

interface Props {
  options: Options;
  columns: string[];
  onEdit: (change: Partial<Options>) => void;
}

export function OptionsForm({ options, columns, onEdit }: Props) {
  const { own } = useText();
  const named = (name: keyof Options) => ({ label: own.options[name], flag: flagOf(name) });

  const pickColumns = (name: "key" | "ignore" | "orderBy") => (
    <ColumnPicker
      {...named(name)}
      columns={columns}
      picked={options[name]}
      onPick={(picked) => onEdit({ [name]: picked })}
    />
  );
  const choose = (name: "changedAt" | "interval" | "dayFormat", choices: Record<string, string>) => (
    <Select {...named(name)} value={options[name]} choices={choices} onChoose={(value) => onEdit({ [name]: value })} />
  );
  const type = (name: "openEnd" | "startColumn" | "endColumn" | "deletedWhen", placeholder: string) => (
    <TextField
      {...named(name)}
      value={options[name]}
      placeholder={placeholder}
      onEdit={(value) => onEdit({ [name]: value })}
    />
  );

  const times = [...columns, options.changedAt].filter((name) => name !== "" && !options.key.includes(name));
  return (
    <Panel title={own.table} class="options">
      {pickColumns("key")}
      {choose("changedAt", { "": own.oneVersionADay, ...Object.fromEntries(times.map((name) => [name, name])) })}
      {options.changedAt && <p class="hint">{own.timesHint}</p>}
      {!options.changedAt && choose("interval", own.intervals)}
      {!options.changedAt &&
        choose("dayFormat", { "yyyy-MM-dd": "2026-03-01", yyyyMMdd: "20260301", date: own.dateColumn })}
      {type("openEnd", options.changedAt ? "9999-12-31 23:59:59" : "9999-12-31")}
      <details>
        <summary>{own.moreOptions}</summary>
        {type("startColumn", "start_time")}
        {type("endColumn", "end_time")}
        {type("deletedWhen", "op=D")}
        {pickColumns("ignore")}
        {pickColumns("orderBy")}
      </details>
    </Panel>
  );
}

interface PickerProps {
  label: string;
  flag: string;
  columns: string[];
  picked: string[];
  onPick: (picked: string[]) => void;
}

function ColumnPicker({ label, flag, columns, picked, onPick }: PickerProps) {
  // A picked column stays on offer after the loads lose it, so that it can be unpicked.
  const offered = [...new Set([...columns, ...picked])].filter((column) => column !== "");
  return (
    <fieldset class="field">
      <legend>
        {label} <code>{flag}</code>
      </legend>
      <div class="columns">
        {offered.map((column) => (
          <Checkbox
            key={column}
            checked={picked.includes(column)}
            onToggle={(isOn) => onPick(isOn ? [...picked, column] : picked.filter((other) => other !== column))}
          >
            {column}
          </Checkbox>
        ))}
      </div>
    </fieldset>
  );
}
