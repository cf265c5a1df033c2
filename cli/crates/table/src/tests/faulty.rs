//! A store in memory that fails or stops at a chosen step, and that a power cut robs of whatever
//! was not synced.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use fastrand::Rng;
use lalian_io::store::{ByteSource, Entry, Sink, Store};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// The step fails, and the later ones work.
    Fails,
    /// The step is done, but its answer is lost, as in a timeout.
    LosesAnswer,
    /// The process dies at the step.
    Stops,
}

#[derive(Clone, Default)]
struct Content {
    bytes: Vec<u8>,
    synced: usize,
}

/// A change of names: a path gets a file or loses it, and in a rename another loses it in the same
/// step.
type Change = Vec<(String, Option<usize>)>;

#[derive(Clone, Default)]
struct Disk {
    contents: Vec<Content>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    unsynced: Vec<Change>,
    folders: Vec<String>,
    steps: usize,
    fault: Option<(usize, Fault)>,
}

fn apply(names: &mut BTreeMap<String, usize>, change: &Change) {
    for (path, content) in change {
        match content {
            Some(content) => names.insert(path.clone(), *content),
            None => names.remove(path),
        };
    }
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

impl Disk {
    fn content(&self, path: &str) -> io::Result<usize> {
        self.names
            .get(path)
            .copied()
            .ok_or(ErrorKind::NotFound.into())
    }

    fn change(&mut self, change: Change) {
        apply(&mut self.names, &change);
        self.unsynced.push(change);
    }

    /// Makes the chosen changes durable, with the earlier ones to the same paths, on which they
    /// rest.
    fn persist(&mut self, mut chosen: impl FnMut(&Change) -> bool) {
        let mut paths = Vec::new();
        let mut durable = Vec::new();
        for at in (0..self.unsynced.len()).rev() {
            if chosen(&self.unsynced[at])
                || self.unsynced[at]
                    .iter()
                    .any(|(path, _)| paths.contains(path))
            {
                let change = self.unsynced.remove(at);
                paths.extend(change.iter().map(|(path, _)| path.clone()));
                durable.push(change);
            }
        }
        durable
            .iter()
            .rev()
            .for_each(|change| apply(&mut self.durable_names, change));
    }
}

/// Called before each step, with the store unlocked.
type Watcher = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone, Default)]
pub struct FaultyStore {
    disk: Arc<Mutex<Disk>>,
    watcher: Option<Watcher>,
}

impl FaultyStore {
    fn disk(&self) -> MutexGuard<'_, Disk> {
        self.disk.lock().unwrap()
    }

    /// A store of its own with the same files, synced and not, which has this fault ahead.
    pub fn copy(&self, fault: Option<(usize, Fault)>) -> Self {
        Self {
            disk: Arc::new(Mutex::new(Disk {
                steps: 0,
                fault,
                ..self.disk().clone()
            })),
            watcher: None,
        }
    }

    /// Whether any file has these bytes, as they are or in hexadecimal, as a commit has a key.
    pub fn holds(&self, text: &str) -> bool {
        let hexadecimal = String::from_iter(text.bytes().map(|byte| format!("{byte:02x}")));
        let disk = self.disk();
        let mut files = disk
            .names
            .values()
            .map(|&content| String::from_utf8_lossy(&disk.contents[content].bytes));
        files.any(|file| file.contains(text) || file.contains(&hexadecimal))
    }

    /// The same files, through a door at which `watcher` runs before every step.
    pub fn watched(&self, watcher: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            disk: self.disk.clone(),
            watcher: Some(Arc::new(watcher)),
        }
    }

    /// The store after a power cut: each change that was not synced may be lost, and a file's end
    /// may be torn.
    pub fn after_power_cut(&self, random: &mut Rng) -> Self {
        let copy = self.copy(None);
        let mut disk = copy.disk();
        let share = random.f64() * 1.5 - 0.5;
        disk.persist(|_| random.f64() < share);
        disk.names = disk.durable_names.clone();
        disk.unsynced = Vec::new();
        for content in &mut disk.contents {
            content.synced = random.usize(content.synced..=content.bytes.len());
            content.bytes.truncate(content.synced);
        }
        drop(disk);
        copy
    }

    /// Equal for two runs that got equally far: each file's turn, name and length, and the folders.
    /// Names are without their digits, which are random.
    pub fn outline(&self) -> String {
        let disk = self.disk();
        let files = BTreeSet::from_iter(disk.names.iter().map(|(path, &content)| {
            let name = path.replace(|letter: char| letter.is_ascii_hexdigit(), "");
            (content, name, disk.contents[content].bytes.len())
        }));
        format!("{files:?} {:?}", disk.folders)
    }

    pub fn steps(&self) -> usize {
        self.disk().steps
    }

    fn step<T>(&self, action: impl FnOnce(&mut Disk) -> io::Result<T>) -> io::Result<T> {
        self.watcher.iter().for_each(|watcher| watcher());
        let mut disk = self.disk();
        disk.steps += 1;
        match disk.fault {
            Some((at, Fault::Stops)) if disk.steps >= at => {
                Err(io::Error::other("the process is dead"))
            }
            Some((at, Fault::Fails)) if disk.steps == at => Err(ErrorKind::StorageFull.into()),
            Some((at, Fault::LosesAnswer)) if disk.steps == at => {
                action(&mut disk).and(Err(ErrorKind::TimedOut.into()))
            }
            _ => action(&mut disk),
        }
    }

    fn sync(&self, content: usize) -> io::Result<()> {
        self.step(|disk| {
            disk.contents[content].synced = disk.contents[content].bytes.len();
            Ok(())
        })
    }
}

struct Writer(FaultyStore, usize);

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.step(|disk| disk.contents[self.1].bytes.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Writer {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.0.sync(self.1)
    }
}

impl Store for FaultyStore {
    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        self.step(|disk| {
            let paths = disk
                .names
                .keys()
                .map(|path| (path, false))
                .chain(disk.folders.iter().map(|path| (path, true)));
            let inside = paths.filter(|(path, _)| folder_of(path) == folder);
            Ok(inside
                .map(|(path, is_folder)| Entry {
                    name: path[folder.len() + 1..].to_owned(),
                    is_folder,
                })
                .collect())
        })
    }

    fn is_folder(&self, path: &str) -> io::Result<bool> {
        self.step(|disk| {
            if disk.folders.iter().any(|folder| folder == path) {
                Ok(true)
            } else {
                disk.content(path).map(|_| false)
            }
        })
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ByteSource>> {
        self.step(|disk| {
            Ok(Arc::new(Bytes::from(
                disk.contents[disk.content(path)?].bytes.clone(),
            )) as _)
        })
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn Sink>> {
        self.step(|disk| {
            assert!(disk.content(path).is_err(), "the name {path} is used again");
            disk.change(vec![(path.to_owned(), Some(disk.contents.len()))]);
            disk.contents.push(Content::default());
            Ok(Box::new(Writer(self.clone(), disk.contents.len() - 1)) as _)
        })
    }

    fn can_append(&self, _path: &str) -> io::Result<bool> {
        Ok(true)
    }

    fn append(&self, path: &str, offset: u64, tail: &[u8]) -> io::Result<()> {
        // In two steps, so that a fault can fall between them.
        for written in [&tail[..tail.len() / 2], tail] {
            self.step(|disk| {
                let content = disk.content(path)?;
                let bytes = &mut disk.contents[content].bytes;
                bytes.extend(written.iter().skip(bytes.len() - offset as usize));
                Ok(())
            })?;
        }
        let content = self.disk().content(path)?;
        self.sync(content)
    }

    fn can_rename(&self) -> bool {
        true
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.step(|disk| {
            disk.content(from).map(|content| {
                disk.change(vec![
                    (from.to_owned(), None),
                    (to.to_owned(), Some(content)),
                ])
            })
        })
    }

    fn claim(&self, from: &str, to: &str) -> io::Result<()> {
        self.step(|disk| match disk.content(to) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => disk.content(from).map(|content| {
                disk.change(vec![
                    (from.to_owned(), None),
                    (to.to_owned(), Some(content)),
                ])
            }),
        })
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.step(|disk| {
            disk.content(path)
                .map(|_| disk.change(vec![(path.to_owned(), None)]))
        })
    }

    fn remove_folder(&self, folder: &str) -> io::Result<()> {
        self.step(|disk| {
            let is_empty = disk.names.keys().all(|path| folder_of(path) != folder);
            assert!(is_empty, "a table removes only empty folders");
            disk.persist(|change| change.iter().any(|(path, _)| folder_of(path) == folder));
            disk.folders.retain(|path| path != folder);
            Ok(())
        })
    }

    fn create_folder(&self, folder: &str) -> io::Result<()> {
        self.step(|disk| {
            let ancestors = std::iter::successors(Some(folder), |path| {
                Some(folder_of(path)).filter(|parent| !parent.is_empty())
            });
            let missing: Vec<_> = ancestors
                .map(str::to_owned)
                .filter(|path| !disk.folders.contains(path))
                .collect();
            disk.folders.extend(missing);
            Ok(())
        })
    }

    fn sync_folder(&self, folder: &str) -> io::Result<()> {
        self.step(|disk| {
            disk.persist(|change| change.iter().any(|(path, _)| folder_of(path) == folder));
            Ok(())
        })
    }
}
