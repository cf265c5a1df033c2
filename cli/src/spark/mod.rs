//! Spark as lalian's cluster: `spark-submit` runs a thin driver, which sends this program to the
//! executors.

mod session;
mod submit;

use std::sync::{Arc, Mutex};

use lalian_core::{Result, refuse};
use lalian_io::context::{Context, lock};
use lalian_table::cluster::{Cluster, ShuffleMessage, Stage};

use self::session::SparkSession;

/// One application, which starts with the first job and ends when this is dropped or a job fails.
pub struct Spark {
    arguments: Vec<String>,
    context: Context,
    session: Mutex<Option<SparkSession>>,
}

impl Spark {
    /// `options` are further arguments of `spark-submit`.
    pub fn cluster(
        master: Option<&str>,
        options: &[String],
        context: &Context,
    ) -> Result<Arc<dyn Cluster>> {
        if options
            .join("=")
            .replace("deployMode", "deploy-mode")
            .contains("deploy-mode=cluster")
        {
            refuse!(
                Options,
                "Spark's driver runs beside lalian, which makes the commit",
                hints = ["leave out --deploy-mode cluster"]
            );
        }
        let master = master
            .into_iter()
            .flat_map(|master| ["--master", master])
            .map(str::to_owned);
        let arguments = master.chain(options.iter().cloned()).collect();
        Ok(Arc::new(Self {
            arguments,
            context: context.clone(),
            session: Mutex::default(),
        }))
    }

    fn with_session<T>(&self, job: impl FnOnce(&mut SparkSession) -> Result<T>) -> Result<T> {
        let mut kept = lock(&self.session);
        let mut session = kept
            .take()
            .map_or_else(|| SparkSession::start(&self.arguments, &self.context), Ok)?;
        let result = job(&mut session)?;
        *kept = Some(session);
        Ok(result)
    }
}

impl Cluster for Spark {
    fn slots(&self) -> Result<usize> {
        self.with_session(|session| Ok(session.slots))
    }

    fn run(&self, stages: &[Stage], messages: Vec<ShuffleMessage>) -> Result<Vec<ShuffleMessage>> {
        self.with_session(|session| session.run(stages, &messages))
    }
}
