// The page in English. `Backticks` mark code and **stars** mark stress, wherever the text goes through Prose.

const date = (isoDay: string) =>
  new Date(isoDay).toLocaleDateString("en-GB", { day: "numeric", month: "long", timeZone: "UTC" });
const whole = (number: number) => number.toLocaleString("en");
const count = (number: number, noun: string) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const list = (items: string[]) => new Intl.ListFormat("en-GB").format(items);
const roughly = (number: number) =>
  number < 1e6
    ? whole(number)
    : number.toLocaleString("en", { notation: "compact", compactDisplay: "long", maximumSignificantDigits: 3 });

export const en = {
  locale: "en",
  date,
  roughly,
  rowCount: (rows: number) => count(rows, "row"),
  noRows: "No rows",
  note: "Note",
  paid: "paid",
  unpaid: "unpaid",
  page: {
    title: "lalian: zipper tables in five minutes",
    skip: "Skip to the lesson",
    parts: "Parts of the lesson",
    darkTheme: "Dark theme",
    loading: "Loading the merge engine…",
    cannotStart: "The merge engine did not start. Reload the page, or try a recent Chrome, Edge, Firefox or Safari.",
    footer:
      "Every table here is computed in your browser by lalian's Rust core, the same code as the command line's. Nothing you type or drop leaves this page.",
    credit: "The seven orders are the worked example of 订单拉链表实战, a lesson in imooc's data-warehouse course.",
  },
  hero: {
    kicker: "Zipper tables · SCD type 2 · 拉链表",
    title: ["One table that", "remembers every day"],
    lead: "A database overwrites the past. A zipper table keeps **one row for each version** of a record, with the first and last day on which it was true. Each row starts where the one before it stops, like the teeth of a zipper.",
    start: "Learn it in five minutes",
    own: "Try your own data",
    figure: (order: string) => `The life of order ${order}`,
    startTime: "The first day on which the row was true.",
    endTime: "The last such day. `9999-12-31` means that it still is: the row is **open**.",
  },
  why: {
    name: "Why",
    title: "Three ways to keep a table that changes",
    lead: "An order is placed on Sunday and paid on Tuesday. On Wednesday someone asks how many orders were unpaid on Monday. MySQL no longer knows, so the warehouse has to.",
    size: "Orders in the table",
    change: "Changed each day",
    days: "Days of history",
    stored: "rows stored",
    picture: (rows: number) => `7 orders, 3 days: ${rows} rows`,
    questions: ["What is an order's status now?", "What was it last Monday?", "When did it change?"],
    answers: { yes: "Yes", no: "No", slow: "Slowly" },
    copies: { name: "A full copy each day", about: "Nothing is lost, but most rows are repeats." },
    latest: { name: "The latest state only", about: "The smallest, but each update erases the past." },
    zipper: { name: "A zipper table", about: "A new row for each change, and nothing is lost." },
    verdict: (share: string) => `The zipper table answers all that the daily copies do, with **${share}** of the rows.`,
    noGain: "Here the zipper table saves nothing: it pays only when most rows stay the same from one day to the next.",
    model: "Copies: orders × days. Zipper: orders + changed orders × (days − 1). The number of orders is held steady.",
  },
  how: {
    name: "How",
    title: "Each night: close the old row, add the new one",
    lead: "Follow seven orders through three days. The zipper table loses no row, and the only cell that it overwrites is `end_time`.",
    steps: "Steps",
    back: "Back",
    next: "Next",
    allColumns: "Show every column",
    phases: { extract: "Extract", detect: "Detect", close: "Close", add: "Add" },
    source: "MySQL's table",
    delta: "The day's delta",
    zipper: "The zipper table",
    sql: "The classic Hive SQL for this step",
    extractSql: "The query that MySQL runs",
    marks: {
      copied: "copied",
      new: "new",
      changed: "changed",
      same: "same",
      old: "outdated",
      closed: "closed",
      added: "added",
    },
    tally: { new: "new", changed: "changed", same: "unchanged" },
    extract: (day: string, orders: number, taken: number) =>
      orders === taken
        ? `At the end of ${date(day)} MySQL holds ${orders} orders. This is the first night, so the **delta** takes all of them.`
        : `At the end of ${date(day)} MySQL holds ${orders} orders. Only the ${taken} that were created or updated that day are copied out. They are the **delta**.`,
    detect: (added: string[], changed: string[]) =>
      changed.length === 0
        ? `Look up each order of the delta among the zipper table's open rows. There are none yet, so ${list(added)} are all **new**.`
        : `Look up each order of the delta among the open rows. ${list(added)} have none, so they are **new**. ${list(changed)} ${changed.length === 1 ? "has" : "have"} **changed**: the marked cells differ.`,
    close: (changed: string[], lastDay: string) =>
      changed.length === 0
        ? "A changed order's old row would be **closed** now. On the first night there is none to close."
        : `What the table said of ${list(changed)} was true until yesterday. **Close** ${changed.length === 1 ? "that row" : "those rows"}: \`end_time\` goes from \`9999-12-31\` to \`${lastDay}\`.`,
    add: (day: string, added: number, total: number) =>
      `**Add** the delta's ${added} rows as open rows, from \`${day}\` to \`9999-12-31\`. The table now has ${total} rows, and exactly one open row for each order.`,
  },
  ask: {
    name: "Ask",
    title: "Pick any day, and get the table as it was",
    lead: "Each bar is one row of the zipper table. Drag the day across them: the bars that it touches are that day's **slice**, never more than one for an order.",
    day: "As of",
    timeline: "Versions of each order",
    hint: "Click an order to see its history.",
    showHistory: (order: string) => `History of order ${order}`,
    version: (status: string, from: string, to: string) => `${status}, ${from} to ${to}`,
    slice: (day: string) => `The table as of ${date(day)}`,
    sliceSql: "SQL of the slice",
    historySql: "SQL of the history",
    future: "No load has come for this day, so the open rows still hold.",
  },
  break: {
    name: "Break it",
    title: "Sooner or later, a night goes wrong",
    lead: "The classic SQL is right as long as each day runs once, in order, and nothing is deleted. Otherwise it fails without a word. Beside it is **lalian**, the tool behind this page, which builds the same table in any order.",
    choose: "What goes wrong",
    mishaps: {
      twice: {
        name: "A day runs twice",
        story:
          "The scheduler retries 2 March. The SQL closes the rows that it has just added, so they end before they start, and adds them again. A day's slice skips such rows, but **every history and count of changes is wrong**. lalian replaces that day's load, and nothing changes.",
      },
      late: {
        name: "A day comes late",
        story:
          "2 March arrives after 3 March. The SQL takes the last run for the latest news, so order 30004, which was paid, is **unpaid for ever**. lalian puts the day in its place.",
      },
      missed: {
        name: "A night is missed",
        story:
          "2 March is fetched a night late, when 30004 has been paid. A query for changed rows, called **polling**, sees only the row as it is now, so **its unpaid version is lost**, whatever tool merges it. Here lalian reads the **binlog**, MySQL's own log of changes, which still has it.",
      },
      deleted: {
        name: "An order is deleted",
        story:
          "Order 30005 is deleted from MySQL on 4 March. A deleted row is in no delta, so the SQL **keeps it open**, in a chain that looks sound. lalian closes it, from the binlog or from a **snapshot**, a copy of the whole table.",
      },
      rollback: {
        name: "Roll back",
        story:
          "3 March was bad data. The SQL has no undo, and running 2 March again only makes it worse: the bad rows stay, and **30004 counts twice** on 2 March. lalian drops the later load and reopens the rows that it closed.",
      },
    },
    custom:
      "Your own order of events. lalian's table is what the days that have run would give in order. A day that has not run is missing from both tables, until it does.",
    runs: "Runs so far",
    more: "Then",
    merge: (day: string) => `Run ${day}`,
    missed: (day: string) => `Run ${day} a night late`,
    remove: (order: string) => `Delete ${order}`,
    rollback: (day: string) => `Roll back to ${day}`,
    undo: "Undo",
    classic: "What the classic SQL leaves",
    lalian: "What lalian leaves",
    marks: { overlap: "overlap", two_open_rows: "two open", reversed_interval: "reversed", wrong: "wrong" },
    sound: "no rows overlap or run backwards",
    broken: (problems: number) => count(problems, "problem"),
    slices: "Each day's slice and the whole history: how many rows, and whether MySQL really held them",
    history: "history",
    notLoaded: "not run",
    wrongSlice: "wrong",
    rightSlice: "right",
  },
  own: {
    name: "Your data",
    title: "Now with your own data",
    lead: "Edit a cell, add a day, or drop CSV files here. The table is rebuilt as you type, and your data stays in this browser.",
    loads: "Loads, in the order they run",
    addDay: "Add a day",
    removeDay: "Remove this day",
    day: "Day",
    kind: "The rows are",
    delta: "a delta: only what changed",
    snapshot: "a snapshot: the whole table",
    editAs: "Edit as",
    cells: "Cells",
    text: "CSV text",
    textHint: "Paste CSV, or cells copied from a spreadsheet. The first line names the columns.",
    cellsHint: "An empty cell is NULL. Cells can be pasted from a spreadsheet.",
    cell: (column: string, row: number) => `${column}, row ${row}`,
    columnName: (column: number) => `Name of column ${column}`,
    addRow: "Add a row",
    addColumn: "Add a column",
    removeRow: (row: number) => `Remove row ${row}`,
    notForCells: (rows: number, columns: number) =>
      `Cells hold up to ${rows} rows and ${columns} columns, with no line breaks. Go on editing this as text.`,
    large: (rows: number) =>
      `This is too long to edit here, or to outlive a reload. These are the first of its ${count(rows, "row")}.`,
    moreFlags: "More about this load",
    flags: {
      append: "Join the day's earlier load instead of replacing it",
      allowMassDelete: "Allow it to delete most keys",
      allowMissingColumns: "Count a missing column as NULL",
      dropNullKeys: "Drop rows whose key is NULL",
    },
    summary: { read: "read", new: "new", changed: "changed", unchanged: "unchanged", deleted: "deleted", time: "took" },
    refused: "refused",
    unread: "unread",
    guessed: "guessed",
    guessedDay: "The file's name tells no day, so this day is a guess. Correct it if it is wrong.",
    notSaved: "The browser has no room to save these loads, so a reload will lose them.",
    refusals: {
      BAD_OPTIONS: "An option needs fixing",
      BAD_DAY: "The day needs fixing",
      BAD_INPUT: "The text cannot be read as rows",
      BAD_COLUMNS: "The columns do not suit the table",
      BAD_VALUE: "A value cannot be read",
      NULL_KEY: "A key is empty",
      DUPLICATE_KEY: "One key has differing rows",
      MASS_DELETE: "This would delete too many keys",
      LIMIT: "This is past a limit",
    } as Partial<Record<string, string>>,
    otherRefusal: "This could not be done",
    translate: (template: string) => template,
    quote: (label: string) => `“${label}”`,
    controlsUnder: (labels: string[], heading: string) => `${list(labels)}, under ${heading}`,
    // By the first control that a hint of the core names.
    hints: {
      key: (where: string) => `Tick the columns that identify a row in ${where}.`,
      orderBy: (where: string) => `To let a column such as the update time decide, tick it in ${where}.`,
      changedAt: (where: string) => `To keep times, choose their column in ${where}.`,
      startColumn: (where: string) => `Give the table's own columns other names in ${where}.`,
      append: (where: string) => `If this is a second batch for the day, tick ${where}.`,
      allowMassDelete: (where: string) => `If the load is whole and those keys are really gone, tick ${where}.`,
      allowMissingColumns: (where: string) => `To merge without it, tick ${where}.`,
      dropNullKeys: (where: string) => `To merge without such rows, tick ${where}.`,
    },
    otherHint: (where: string) => `Check ${where}.`,
    chooseFiles: "Choose CSV files",
    dropHint: (limit: string) => `or drop them here: one a day, up to ${limit} each`,
    encoding: "Encoding",
    delimiter: "Separator",
    delimiters: {
      "": "find it",
      ",": "comma",
      "\t": "tab",
      ";": "semicolon",
      "|": "bar",
      "\u0001": "Hive's \\001",
    } as Record<string, string>,
    checkDelimiter: "Check “Separator”, beside the file's name.",
    unreadFiles: {
      notText: (name: string) =>
        `${name} is not text in this encoding. Choose another above. Chinese Excel writes GBK.`,
      forgotten: (name: string) =>
        `The rows of ${name} were not kept over the reload. Choose the file again, and it takes this place.`,
    },
    fileFaults: {
      tooLarge: (limit: string) =>
        `is larger than this page's limit of ${limit}. The command line has no such limit: \`lalian merge TABLE FILE --date DAY --key COLUMN\``,
      workbook: () =>
        "is an Excel workbook or an archive. Save the sheet as “CSV UTF-8”, or copy its cells into CSV text.",
      unreadable: () => "could not be read. If it is a folder, choose the files in it.",
    },
    table: "The table's key and conventions",
    moreOptions: "More options",
    options: {
      key: "Key",
      ignore: "Changes that make no version",
      orderBy: "Among a key's rows, the greatest wins",
      deletedWhen: "A row deletes its key when",
      changedAt: "Versions within a day, by the time in",
      interval: "A row ends on",
      dayFormat: "Days look like",
      openEnd: "An open row ends on",
      startColumn: "Start column",
      endColumn: "End column",
    },
    intervals: { closed: "its last day", "half-open": "the day it is replaced" },
    oneVersionADay: "no column: one version a day",
    timesHint: "Every change is now a version, and rows start and end at times. A row with no time starts at midnight.",
    dateColumn: "a DATE column",
    result: "Your zipper table",
    show: "Rows to show",
    views: { all: "Every version", current: "Now", asOf: "As of a day", history: "One key" },
    asOf: "As of",
    marked: (day: string) => `Marked: the rows that ${day} added or closed.`,
    working: "Merging…",
    leftOut: (loads: number) => `${count(loads, "load")} left out`,
    nothingYet: "No load has been accepted yet.",
    range: (first: number, last: number, total: number) => `${whole(first)}–${whole(last)} of ${whole(total)}`,
    previousPage: "Previous page",
    pageOf: (pages: number) => `Page, of ${whole(pages)}`,
    nextPage: "Next page",
    download: "Download CSV",
    downloadForExcel: "Download for Excel",
    share: "Share as a link",
    link: "Link to this scenario",
    linkHint: "The link holds the data itself, so anyone who has it can read the rows.",
    tooLargeToShare: "This is too much data for a link. Share the files and the commands instead.",
    badLink: "That link is cut short or damaged, so it was not opened. Ask for it again.",
    commands: "The same on the command line",
    inputFiles: "Its input files",
    copy: "Copy",
    copied: "Copied",
    startEmpty: "Start empty",
    reset: "Restore the example",
    undo: "Undo",
  },
};

export type Text = typeof en;
