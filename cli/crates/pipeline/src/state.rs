//! What a pipeline remembers of a table beside its days. All of it may be lost: the next run then
//! checks or tells something again.

use lalian_core::{Day, Result, error};
use lalian_io::store::{Location, if_found, unique_id};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub struct State {
    pub last_error: Memo<LastError>,
    pub verification: Memo<LastVerification>,
    pub key: Memo<KeyState>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LastError {
    pub at: String,
    pub day: Option<Day>,
    pub code: String,
    pub error: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LastVerification {
    /// In microseconds since 1970.
    pub at: i64,
    pub day: Day,
    pub differing_keys: usize,
    pub fixed: bool,
    /// The last day that a verification left equal to the source.
    pub agreed_on: Option<Day>,
}

/// There is one once a unique index has covered the key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyState {
    pub key: Vec<String>,
    /// If none does any more, the unique indexes that there are instead.
    pub lost_to: Option<Vec<Vec<String>>>,
    /// The first day that was read without one.
    pub lost_on: Option<Day>,
}

impl State {
    pub fn at(folder: Location) -> Self {
        Self {
            last_error: Memo::at(folder.join("error.json")),
            verification: Memo::at(folder.join("verification.json")),
            key: Memo::at(folder.join("key.json")),
        }
    }
}

/// A small file of JSON that is replaced whole. One that cannot be understood counts as absent.
pub struct Memo<T> {
    location: Location,
    content: std::marker::PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Memo<T> {
    pub fn at(location: Location) -> Self {
        Self {
            location,
            content: std::marker::PhantomData,
        }
    }

    pub fn read(&self) -> Result<Option<T>> {
        Ok(if_found(self.location.read())?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub fn write(&self, content: &T) -> Result<()> {
        let folder = self.location.parent();
        folder.create_folder()?;
        let draft = folder.join(&format!("{}.{}", self.location.name(), unique_id()));
        let bytes = serde_json::to_vec(content).map_err(|why| error!(Internal, "{why}", why))?;
        draft.draft(&bytes)?.replace(&self.location)
    }

    pub fn clear(&self) -> Result<()> {
        self.location.remove()
    }
}
