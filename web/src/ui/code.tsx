const KEYWORD =
  /\b(insert overwrite table|select|from|where|and|or|is not null|case|when|then|else|end|left join|on|as|union all|order by)\b/;
const TOKEN = new RegExp(`('[^']*')|${KEYWORD.source}`);

/** SQL, with the lines at the positions in `lit` standing out. */
export function Sql({ label, lines, lit = [] }: { label: string; lines: string[]; lit?: number[] }) {
  return (
    <pre class="code" tabIndex={0} role="group" aria-label={label}>
      <code>
        {lines.map((line, position) => {
          const Line = lit.includes(position) ? "mark" : "span";
          return (
            <Line key={position} class="line">
              {colour(line)}
              {"\n"}
            </Line>
          );
        })}
      </code>
    </pre>
  );
}

/** Splitting by a pattern of two groups gives triples: plain text, a literal, a keyword. */
function colour(line: string) {
  const kinds = [undefined, "literal", "keyword"];
  return line.split(TOKEN).map((piece, position) => piece && <span class={kinds[position % 3]}>{piece}</span>);
}
