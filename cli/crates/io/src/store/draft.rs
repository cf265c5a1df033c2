//! A small file that appears whole or not at all.

use lalian_core::Result;

use super::{Location, Put};

/// Where files can be renamed, it is written under a name of its own first. An object store puts it
/// in one step.
pub struct Draft<'a> {
    bytes: &'a [u8],
    written: Option<Location>,
}

impl Location {
    pub fn draft<'a>(&self, bytes: &'a [u8]) -> Result<Draft<'a>> {
        let written = self.can_rename().then(|| self.clone());
        written.iter().try_for_each(|file| file.write(bytes))?;
        Ok(Draft { bytes, written })
    }
}

impl Draft<'_> {
    /// False if the name is taken. The draft is then gone.
    pub fn claim(self, to: &Location) -> Result<bool> {
        let Some(file) = self.written else {
            return to.put(self.bytes, Put::IfAbsent);
        };
        let is_claimed = file.claim(to)?;
        if !is_claimed {
            file.remove()?;
        }
        Ok(is_claimed)
    }

    pub fn replace(self, to: &Location) -> Result<()> {
        match self.written {
            Some(file) => file.rename(to),
            None => to.put(self.bytes, Put::Over).map(drop),
        }
    }
}
