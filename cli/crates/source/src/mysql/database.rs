//! A pipeline's servers, and how hard they may be pressed.

use std::collections::HashMap;
use std::time::Duration;

use lalian_core::{Result, error};
use lalian_io::context::Context;
use lalian_io::zone::Zone;

use super::poll::PolledTable;
use super::server::Server;
use crate::{SourceTable, TableRequest};

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// The zone in which days begin and end.
    pub zone: Zone,
    /// No server has more of lalian's connections at once, but for one that ends another.
    pub connections: usize,
    pub rows_per_second: Option<u64>,
    /// None leaves it to what the server says.
    pub is_replica: Option<bool>,
    pub replica_wait: Duration,
}

/// Connects when it is first asked, and keeps its connections for the next table until it is told
/// to disconnect or is dropped.
pub struct Database {
    /// By address.
    servers: HashMap<String, Server>,
    pub(super) settings: Settings,
    pub(super) context: Context,
}

impl Database {
    pub fn new(servers: HashMap<String, Server>, settings: Settings, context: &Context) -> Self {
        Self {
            servers,
            settings,
            context: context.clone(),
        }
    }

    pub fn table<'a>(&'a self, request: TableRequest<'a>) -> Result<Box<dyn SourceTable + 'a>> {
        self.context.stage("looking at the source", "", None);
        let server = |address| {
            self.servers
                .get(address)
                .ok_or_else(|| error!(Internal, "a table names an unknown server"))
        };
        let servers = request.servers.iter().map(server).collect::<Result<_>>()?;
        Ok(Box::new(PolledTable::open(self, servers, request)?))
    }

    /// What a person should know of the servers. Each warning is given once.
    pub fn take_warnings(&self) -> Vec<String> {
        self.servers
            .values()
            .flat_map(Server::take_warnings)
            .collect()
    }

    pub fn disconnect(&self) {
        self.servers.values().for_each(Server::disconnect);
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.disconnect();
    }
}
