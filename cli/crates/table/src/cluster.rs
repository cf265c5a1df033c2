//! What lalian asks of a cluster: to run its tasks, in stages, and to carry messages of bytes
//! between them.
//!
//! The cluster may run a task late, again or twice. It must deliver, to each task, the messages of
//! exactly one run of every task in the stage before.

use std::io::{self, Read, Write};

use lalian_core::Result;
use serde::Serialize;

lalian_core::choice! {
    /// Where merges and compactions run.
    #[derive(Default)]
    pub enum Engine {
        #[default]
        Local = "local",
        Spark = "spark",
    }
}

pub trait Cluster: Send + Sync {
    /// How many tasks it can run at once.
    fn slots(&self) -> Result<usize>;

    /// Gives the messages to the first stage's tasks, theirs to the next stage's, and returns those
    /// of the last.
    fn run(&self, stages: &[Stage], messages: Vec<ShuffleMessage>) -> Result<Vec<ShuffleMessage>>;
}

#[derive(Serialize)]
pub struct Stage {
    /// For people who watch the cluster.
    pub name: &'static str,
    pub tasks: usize,
    /// What each task is told before its messages.
    pub job: String,
}

/// One run of one task.
#[derive(Clone, Copy)]
pub struct Attempt {
    /// The task's position in its stage.
    pub task: usize,
    /// A number that no other run of any task has.
    pub attempt: usize,
}

#[derive(Clone)]
pub struct ShuffleMessage {
    /// A task of the next stage.
    pub to: usize,
    pub bytes: Vec<u8>,
}

/// In a stream, a message is its address and its length, each a big-endian `u32`, and then its
/// bytes. This address ends a list of them, so that a list that was cut short is never taken for
/// the whole.
const END: u32 = u32::MAX;

impl ShuffleMessage {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let length = u32::try_from(self.bytes.len()).map_err(io::Error::other)?;
        out.write_all(&[self.to as u32, length].map(u32::to_be_bytes).concat())?;
        out.write_all(&self.bytes)
    }

    pub fn write_end(out: &mut impl Write) -> io::Result<()> {
        out.write_all(&[END, 0].map(u32::to_be_bytes).concat())?;
        out.flush()
    }

    /// The next message, or nothing at the end of the list.
    pub fn read(from: &mut impl Read) -> io::Result<Option<Self>> {
        let mut head = [[0; 4]; 2];
        from.read_exact(head.as_flattened_mut())?;
        let [to, length] = head.map(u32::from_be_bytes);
        let mut bytes = vec![0; length as usize];
        from.read_exact(&mut bytes)?;
        Ok((to != END).then_some(Self {
            to: to as usize,
            bytes,
        }))
    }
}
