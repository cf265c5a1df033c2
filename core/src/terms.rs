//! What each front end calls the things that a message may tell its user to set or run.

use serde::{Deserialize, Serialize};

/// Whose words a message is put in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terms {
    #[default]
    CommandLine,
    /// The keys of `lalian.toml`, and the flags of the commands that read it.
    Pipeline,
    Node,
    /// The keys of `lalian.toml`, and the options of `runPipeline`.
    NodePipeline,
    Browser,
}

enum InPipeline {
    Absent,
    /// A key of `lalian.toml`.
    Key(&'static str),
    /// As on the command line. `runPipeline` has this name for it.
    Flag(&'static str),
}

enum InJavaScript {
    Neither,
    Node(&'static str),
    /// In browsers too.
    Both(&'static str),
}

macro_rules! controls {
    ($($control:ident: $flag:literal, $in_pipeline:expr, $in_java_script:expr;)+) => {
        /// An option or a command.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub enum Control {
            $($control,)+
        }

        impl Control {
            fn names(self) -> (&'static str, InPipeline, InJavaScript) {
                use {InJavaScript::*, InPipeline::*};
                match self {
                    $(Self::$control => ($flag, $in_pipeline, $in_java_script),)+
                }
            }
        }
    };
}

// On the command line, if it has one; in a pipeline; in JavaScript.
controls! {
    // Options of a table.
    Key: "--key", Key("key"), Both("key");
    OrderBy: "--order-by", Key("order_by"), Both("orderBy");
    Ignore: "--ignore", Key("ignore"), Both("ignore");
    DeletedWhen: "--deleted-when", Key("deleted_when"), Both("deletedWhen");
    StartFrom: "--start-from", Key("start_from"), Both("startFrom");
    ChangedAt: "--changed-at", Key("changed_at"), Both("changedAt");
    Types: "--types", Key("types"), Both("types");
    Timestamps: "--timestamps", Key("timestamps"), Both("timestamps");
    Layout: "--layout", Key("layout"), Node("layout");
    StartColumn: "--start-column", Key("start_column"), Both("startColumn");
    EndColumn: "--end-column", Key("end_column"), Both("endColumn");
    OpenEnd: "--open-end", Key("open_end"), Both("openEnd");
    Interval: "--interval", Key("interval"), Both("interval");
    DayFormat: "--day-format", Key("day_format"), Both("dayFormat");
    // How to take a load.
    Date: "--date", Flag("date"), Both("date");
    DateFrom: "--date-from", Absent, Both("dateFrom");
    Append: "--append", Absent, Both("append");
    AllowMassDelete: "--allow-mass-delete", Flag("allowMassDelete"), Both("allowMassDelete");
    AllowMissingColumns: "--allow-missing-columns", Flag("allowMissingColumns"), Both("allowMissingColumns");
    DropNullKeys: "--drop-null-keys", Absent, Both("dropNullKeys");
    Memory: "--memory", Flag("megabytes"), Node("megabytes");
    // How to read files.
    Format: "--format", Absent, Node("text.format");
    Delimiter: "--delimiter", Absent, Both("text.delimiter");
    Null: "--null", Absent, Both("text.null");
    Encoding: "--encoding", Absent, Node("text.encoding");
    Columns: "--columns", Absent, Both("text.columns");
    EscapedBy: "--escaped-by", Absent, Node("text.escapedBy");
    Exclude: "--exclude", Key("exclude"), Node("text.exclude");
    TimeZone: "--time-zone", Absent, Node("text.timeZone");
    // Of a pipeline.
    From: "--from", Flag("from"), Neither;
    To: "--to", Flag("to"), Neither;
    Partial: "--partial", Flag("partial"), Neither;
    ReExtract: "--re-extract", Flag("reExtract"), Neither;
    AlwaysAllowMissingColumns: "", Key("allow_missing_columns = true"), Neither;
    AcceptKey: "--accept-key", Flag("acceptKey"), Neither;
    Force: "--force", Flag("force"), Neither;
    MaskKeyFile: "", Key("mask_key_file"), Neither;
    OdsDelimiter: "", Key("ods.delimiter"), Neither;
    // Of an export.
    ExportFormat: "--format", Key("export.format"), Neither;
    ExportDelimiter: "--delimiter", Key("export.delimiter"), Neither;
    ExportEscapedBy: "--escaped-by", Key("export.escaped_by"), Neither;
    ReplaceDelimiters: "--replace-delimiters", Key("export.replace_delimiters"), Neither;
    Compress: "--compress", Key("export.compress"), Neither;
    DecimalsAsStrings: "--decimals-as-strings", Key("export.decimals_as_strings"), Neither;
    ExportTimeZone: "--time-zone", Key("export.time_zone"), Neither;
    Overwrite: "--overwrite", Key("export.overwrite"), Neither;
    // Commands.
    Merge: "`lalian merge`", Absent, Both("merge");
    Adopt: "`lalian adopt`", Flag("lalian adopt"), Neither;
    Alter: "`lalian alter`", Flag("lalian alter"), Node("alter");
    Check: "`lalian check`", Flag("check"), Both("check");
    Undo: "`lalian undo`", Flag("undo"), Node("undo");
    Run: "`lalian run`", Flag("runPipeline"), Node("runPipeline");
}

impl Terms {
    /// The control's name in this front end, if it has such a control.
    pub fn name(self, control: Control) -> Option<&'static str> {
        match (self, control.names()) {
            (Self::CommandLine, (flag, ..)) | (Self::Pipeline, (flag, InPipeline::Flag(_), _)) => {
                (!flag.is_empty()).then_some(flag)
            }
            (Self::Pipeline | Self::NodePipeline, (_, InPipeline::Key(name), _))
            | (Self::NodePipeline, (_, InPipeline::Flag(name), _))
            | (Self::Node, (.., InJavaScript::Node(name) | InJavaScript::Both(name)))
            | (Self::Browser, (.., InJavaScript::Both(name))) => Some(name),
            _ => None,
        }
    }

    /// The same front end's words for a pipeline.
    #[must_use]
    pub fn in_pipeline(self) -> Self {
        match self {
            Self::CommandLine | Self::Pipeline => Self::Pipeline,
            Self::Node | Self::NodePipeline | Self::Browser => Self::NodePipeline,
        }
    }

    pub(crate) fn has(self, control: Control) -> bool {
        self.name(control).is_some()
    }

    /// The control as a message names it. A bare word is set in backquotes, or it would read as
    /// part of the sentence.
    pub fn spell(self, control: Control) -> String {
        let name = self.name(control).unwrap_or(control.names().0);
        if name.starts_with(['-', '`']) {
            name.to_owned()
        } else {
            format!("`{name}`")
        }
    }
}
