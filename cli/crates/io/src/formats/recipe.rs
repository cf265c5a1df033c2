//! Tells another machine how to read a share of a load's files.

use std::ops::Range;

use lalian_core::{Result, error, refuse};
use serde::{Deserialize, Serialize};

use super::file::InputFile;
use super::input::{Input, Opened, Reading};
use super::opener::Opener;
use crate::store::Location;

/// Some splits of one file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    name: String,
    address: String,
    bytes: u64,
    reading: Reading,
}

impl Input {
    /// A recipe for each file, or a refusal if some rows are in none that lasts.
    pub fn recipes(&self) -> Result<Vec<Recipe>> {
        let fleeting = |name: &str| {
            error!(
                Options,
                "Spark's executors cannot read {name}",
                hints = ["save the rows as a file on HDFS, and name that"],
                name
            )
        };
        if self
            .files
            .iter()
            .map(|opened| opened.reading.splits.len())
            .sum::<usize>()
            != self.splits.len()
        {
            return Err(fleeting("rows that are in no file"));
        }
        let recipe = |Opened { file, reading }: &Opened| {
            let address = file
                .location
                .as_ref()
                .and_then(Location::lasting_address)
                .ok_or_else(|| fleeting(&file.name))?;
            Ok(Recipe {
                name: file.name.clone(),
                address,
                bytes: file.open()?.size(),
                reading: reading.clone(),
            })
        };
        self.files.iter().map(recipe).collect()
    }
}

impl Recipe {
    pub fn total_bytes(recipes: &[Self]) -> u64 {
        recipes.iter().map(|recipe| recipe.bytes).sum()
    }

    /// Deals whole files' splits out in order, into shares of about so many bytes.
    pub fn deal(files: &[Self], bytes: u64) -> Vec<Vec<Self>> {
        let mut shares = Vec::new();
        let mut share = Vec::new();
        let mut sum = 0;
        for file in files {
            let Range {
                start: mut next,
                end,
            } = file.reading.splits;
            let each = (file.bytes / end.max(1) as u64).max(1);
            while next < end {
                let taken = ((bytes - sum).div_ceil(each) as usize).min(end - next);
                share.push(Self {
                    reading: Reading {
                        splits: next..next + taken,
                        ..file.reading.clone()
                    },
                    ..file.clone()
                });
                next += taken;
                sum += taken as u64 * each;
                if sum >= bytes {
                    shares.push(std::mem::take(&mut share));
                    sum = 0;
                }
            }
        }
        shares.extend(Some(share).filter(|share| !share.is_empty()));
        shares
    }

    /// The rows of some recipes.
    pub fn open_all(recipes: &[Self]) -> Result<Input> {
        let mut input = Input::default();
        for Self {
            name,
            address,
            bytes,
            reading,
        } in recipes
        {
            let Reading {
                options,
                key,
                splits,
                layer,
            } = reading;
            let location =
                Location::parse(address).map_err(|why| Location::out_of_reach(address, &why))?;
            if location
                .open()
                .map_err(|why| Location::out_of_reach(address, &why))?
                .size()
                != *bytes
            {
                refuse!(
                    Input,
                    "{name} changed while it was read",
                    hints = ["run the command again once it is whole"],
                    name
                );
            }
            let file = Opener {
                options,
                key,
                partition_column: None,
            }
            .open_file(&InputFile::named(name, location))?;
            input.splits.extend(
                file.in_layer(*layer)
                    .splits
                    .into_iter()
                    .take(splits.end)
                    .skip(splits.start),
            );
        }
        Ok(input)
    }
}
