//! The `spark-submit` process, with the files that it needs and its log.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use lalian_core::{Error, Result, error};
use tempfile::{TempDir, TempPath};

const DRIVER: &str = include_str!("driver.py");
/// How long Spark may take to stop by itself.
const GRACE: Duration = Duration::from_secs(30);

pub struct Submit {
    child: Child,
    /// Kept only if Spark itself fails.
    log: TempPath,
    _files: TempDir,
}

impl Submit {
    /// `variables` tell the driver what to do.
    pub fn start(arguments: &[String], variables: &[(&str, String)]) -> Result<Self> {
        let unprepared =
            |why: io::Error| error!(Io, "cannot put Spark's driver into TMPDIR: {why}", why);
        let files = tempfile::Builder::new()
            .prefix("lalian-")
            .tempdir()
            .map_err(unprepared)?;
        let driver = files.path().join("lalian_driver.py");
        let program = files.path().join("lalian");
        fs::write(&driver, DRIVER).map_err(unprepared)?;
        // A copy has the name that executors look for, and stays the same if lalian is upgraded
        // meanwhile.
        std::env::current_exe()
            .and_then(|own| fs::copy(own, &program))
            .map_err(unprepared)?;
        let log = tempfile::Builder::new()
            .prefix("lalian-spark-")
            .suffix(".log")
            .tempfile()
            .map_err(unprepared)?;
        let output = || log.as_file().try_clone().map_err(unprepared);

        let home = std::env::var_os("SPARK_HOME").filter(|home| !home.is_empty());
        let submit = home
            .map(|home| PathBuf::from(home).join("bin"))
            .unwrap_or_default()
            .join("spark-submit");
        let child = Command::new(&submit)
            .args(["--deploy-mode", "client", "--name", "lalian"])
            .args(arguments)
            .arg(driver)
            .envs(variables.iter().cloned())
            .env("LALIAN_PROGRAM", program)
            .env_remove("MYSQL_PWD")
            .stdin(Stdio::null())
            .stdout(output()?)
            .stderr(output()?)
            .spawn()
            .map_err(|why| {
                let cause = if why.kind() == ErrorKind::NotFound {
                    "it is not there".to_owned()
                } else {
                    why.to_string()
                };
                error!(
                    NotFound,
                    "the Spark engine cannot run {submit}: {cause}",
                    hints = ["set SPARK_HOME to Spark's folder, or put spark-submit on PATH"],
                    submit = submit.display(),
                    cause
                )
            })?;
        Ok(Self {
            child,
            log: log.into_temp_path(),
            _files: files,
        })
    }

    pub fn log(&self) -> &Path {
        &self.log
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// A failure of Spark's own, whose log then stays.
    pub fn failure(&mut self, cause: &str) -> Error {
        self.log.disable_cleanup(true);
        error!(
            Io,
            "Spark failed: {cause}",
            hints = ["its log is {log}"],
            cause = cause.trim_end_matches(['.', ':']),
            log = self.log.display()
        )
    }

    /// Why it ended before the driver called: the log's first complaint, or else its last line.
    pub fn early_failure(&mut self) -> Error {
        let log = File::open(&self.log)
            .and_then(io::read_to_string)
            .unwrap_or_default();
        let mut lines = log.lines().map(str::trim).filter(|line| !line.is_empty());
        let complaint = lines
            .clone()
            .find(|line| line.contains("Error") || line.contains("Exception"));
        let said = complaint
            .or(lines.next_back())
            .unwrap_or("spark-submit ended and said nothing");
        self.failure(
            said.rsplit_once("Exception: ")
                .map_or(said, |(_, message)| message),
        )
    }
}

impl Drop for Submit {
    fn drop(&mut self) {
        let began = Instant::now();
        while !self.has_ended() && began.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(20));
        }
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
