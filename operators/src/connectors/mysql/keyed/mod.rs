//! Fetches a table's rows by key, for lookups.

mod plan;

use std::fmt;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use flott_runtime::{Error, Result};
use foldhash::HashMap;
use futures_util::future::BoxFuture;
use mysql_async::Opts;
use mysql_async::prelude::Queryable;

use self::plan::Plan;
use super::error::{Fault, Outage};
use super::server::{Server, within};
use super::settings::{BadUrl, Settings};
use crate::connectors::lookup::{Connection, Key, Table};
use crate::formats::{Origin, Row};

const KEYS_IN_A_QUERY: usize = 256;
/// How long an `ALTER TABLE` may go unnoticed.
const PLAN_LIFETIME: Duration = Duration::from_secs(10);

pub(in crate::connectors) struct KeyedTable {
    settings: Settings,
    options: Opts,
    key_columns: Arc<[String]>,
    warned_of_index: Once,
}

struct Session {
    server: Server,
    name: Arc<str>,
    key_columns: Arc<[String]>,
    plan: Plan,
    planned_at: Instant,
}

impl KeyedTable {
    pub(in crate::connectors) fn new(url: &str, key_columns: Arc<[String]>) -> Result<Self> {
        let settings = Settings::parse(url).map_err(Error::settings)?;
        if settings.poll.or(settings.resync).is_some() {
            return Err(Error::settings(BadUrl::NotForLookups));
        }
        if key_columns.is_empty() {
            return Err(Error::settings(format!("{settings}: a lookup needs a key column")));
        }
        Ok(Self { options: settings.client_options()?, settings, key_columns, warned_of_index: Once::new() })
    }

    async fn open(&self, columns: &[String]) -> Result<Session, Fault> {
        let mut settings = self.settings.clone();
        if !columns.is_empty() {
            settings.columns = [columns, &self.key_columns].concat();
        }
        let mut server = Server::connect(&Arc::new(settings), &self.options).await?;
        let plan = Plan::make(&mut server, &self.key_columns).await?;
        if !plan.has_index {
            self.warned_of_index.call_once(|| {
                let key = self.key_columns.join(" or ");
                tracing::warn!("{self}: no index begins with {key}, so each lookup may read the whole table");
            });
        }
        let (name, key_columns) = (self.to_string().into(), self.key_columns.clone());
        Ok(Session { server, name, key_columns, plan, planned_at: Instant::now() })
    }
}

impl Table for KeyedTable {
    fn connect<'a>(&'a self, columns: &'a [String]) -> BoxFuture<'a, Result<Box<dyn Connection>>> {
        Box::pin(async move {
            match self.open(columns).await {
                Ok(session) => Ok(Box::new(session) as _),
                Err(fault @ (Fault::Refusal(_) | Fault::Outage(Outage::NoTable(_)))) => {
                    Err(Error::input(self, fault))
                }
                Err(fault) => Err(Error::external(self, fault)),
            }
        })
    }
}

impl fmt::Display for KeyedTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}

impl Session {
    async fn rows(&mut self, keys: &[&Key]) -> Result<Vec<Option<Row>>> {
        if let Some(key) = keys.iter().find(|key| key.len() != self.key_columns.len()) {
            let (name, parts, columns) = (&self.name, key.len(), self.key_columns.join(", "));
            return Err(Error::settings(format!(
                "{name}: a key has {parts} parts, but its columns are {columns}"
            )));
        }
        let found = self.candidates(keys).await.map_err(|fault| Error::external(&self.name, fault))?;
        let row = |key: &&Key| {
            let row = found.get(*key).map(|json| Row::from_json(json, Origin::new(self.name.clone(), 0)));
            row.transpose()
                .map_err(|cause| Error::input(format_args!("{}, key {:?}", self.name, key.join(",")), cause))
        };
        keys.iter().map(row).collect()
    }

    /// The rows of these keys and perhaps of others, as JSON.
    async fn candidates(&mut self, keys: &[&Key]) -> Result<HashMap<Vec<String>, String>, Fault> {
        if self.planned_at.elapsed() > PLAN_LIFETIME {
            self.plan = Plan::make(&mut self.server, &self.key_columns).await?;
            self.planned_at = Instant::now();
        }
        let (Self { server, plan, .. }, mut found) = (self, HashMap::default());
        let timeout = server.settings.timeout;
        for keys in keys.chunks(KEYS_IN_A_QUERY) {
            let Some((query, parameters)) = plan.query(keys) else { continue };
            let mut rows = within(timeout, server.connection.exec_iter(query, parameters)).await?;
            while let Some(row) = within(timeout, rows.next()).await? {
                let values = mysql_async::Row::unwrap(row);
                found.extend(plan.key_of(&values).map(|key| (key, plan.schema.render(&values))));
            }
        }
        Ok(found)
    }
}

impl Connection for Session {
    fn fetch<'a>(&'a mut self, keys: &'a [&Key]) -> BoxFuture<'a, Result<Vec<Option<Row>>>> {
        Box::pin(self.rows(keys))
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(self.server.close())
    }
}
