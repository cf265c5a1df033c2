// Ways to take a scenario elsewhere: as a link, or as files and commands.
import { useState } from "preact/hooks";
import { call } from "../engine/client";
import type { Outcome, View } from "../engine/workbench";
import { useText } from "../text";
import { CopyButton } from "../ui/controls";
import { Notice } from "../ui/notice";
import { Panel } from "../ui/part";
import { commandsFor } from "./commands";
import { download } from "./download";
import { toLink } from "./saving";
import { type Content, fileName, type Scenario } from "./scenario";

export function Share({ scenario }: { scenario: Scenario }) {
  const { own } = useText();
  const [shared, setShared] = useState<{ scenario: Scenario; link: string | undefined }>();
  const share = async () => setShared({ scenario, link: await toLink(scenario) });
  return (
    <>
      <button onClick={() => void share()}>{own.share}</button>
      {shared?.scenario === scenario && (
        <div class="shared">{shared.link ? <Link link={shared.link} /> : <Notice>{own.tooLargeToShare}</Notice>}</div>
      )}
    </>
  );
}

function Link({ link }: { link: string }) {
  const { own } = useText();
  return (
    <>
      <div class="row">
        <input
          type="text"
          readOnly
          aria-label={own.link}
          value={link}
          onFocus={(event) => event.currentTarget.select()}
        />
        <CopyButton text={link} />
      </div>
      <p class="hint">{own.linkHint}</p>
    </>
  );
}

interface CommandsProps {
  scenario: Scenario;
  outcomes: Record<number, Outcome>;
  view: View;
}

export function Commands({ scenario, outcomes, view }: CommandsProps) {
  const { own } = useText();
  const commands = commandsFor(scenario, outcomes, view);

  async function save(name: string, content: Content) {
    download(name, new Blob([await call("csvOf", content)], { type: "text/csv" }));
  }

  return (
    <Panel title={own.commands} aside={<CopyButton text={commands} />} class="commands">
      <pre class="code" tabIndex={0} role="group" aria-label={own.commands}>
        <code>
          {commands.split("\n").map((command) => (
            <span class="line">{command}</span>
          ))}
        </code>
      </pre>
      <div class="row">
        <span class="hint">{own.inputFiles}</span>
        {scenario.loads.map(({ id, content }, position) => (
          <button key={id} class="small" onClick={() => void save(fileName(position), content)}>
            <span aria-hidden="true">↓</span> {fileName(position)}
          </button>
        ))}
      </div>
    </Panel>
  );
}
