//! The `mysql-cdc` connector.

use flott_operators::Change;
use flott_operators::connectors::MySqlCdc;
use flott_operators::formats::Row;
use flott_runtime::{Error, Record};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::options::Options;
use super::{Metadata, Opening, Reader, time_of};
use crate::expr::CompileError;
use crate::sql::Checked;
use crate::sql::bind::unsupported;
use crate::sql::run::{Changes, stateless};
use crate::sql::table::{Origin, Table};

const KEYS: [&str; 8] = [
    "connector",
    "hostname",
    "port",
    "username",
    "password",
    "database-name",
    "table-name",
    "scan.startup.mode",
];

/// These tune how Flink CDC reads, and change nothing in what it reads.
const TUNING: [&str; 7] = [
    "server-id",
    "server-time-zone",
    "scan.incremental.",
    "scan.snapshot.fetch.size",
    "connect.",
    "connection.pool.size",
    "heartbeat.interval",
];

pub(super) struct MySql {
    /// It has the password.
    url: String,
}

impl MySql {
    pub(super) fn of(options: &Options<'_>) -> Checked<Self> {
        let table = options.table;
        options.allow(&[&KEYS[..], &TUNING].concat())?;
        options.choice("scan.startup.mode", &[("initial", ())])?;
        if table.key.is_none() {
            return Err(CompileError::new(table.place, "a mysql-cdc table needs a PRIMARY KEY"));
        }
        let has_commit_time = (0..table.columns.len()).any(|column| is_commit_time(table, column));
        if has_commit_time
            && table.watermark.is_some_and(|watermark| !is_commit_time(table, watermark.column))
        {
            return Err(unsupported(table.place, "'op_ts' in a table whose WATERMARK is on another column"));
        }
        let encoded = |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let name = |key| match options.required(key)? {
            pattern if pattern.contains(['.', '*', '+', '?', '[', '(', '|', '\\']) => {
                Err(options.refuse(key, "takes one name; a pattern is not supported"))
            }
            name => Ok(encoded(name)),
        };
        let (user, host, port) = (
            options.required("username")?,
            options.required("hostname")?,
            options.count("port")?.unwrap_or(3306),
        );
        let password =
            options.get("password").map(|password| format!(":{}", encoded(password))).unwrap_or_default();
        Ok(Self {
            url: format!(
                "mysql://{}{password}@{host}:{port}/{}/{}",
                encoded(user),
                name("database-name")?,
                name("table-name")?
            ),
        })
    }

    pub(super) fn open<'s>(&self, opening: Opening<'_, 's>) -> Changes<'s> {
        let table = opening.table.clone();
        let source = MySqlCdc::<Row>::new(&self.url).columns(table.physical().map(|column| &column.name));
        // Commit times have the server's clock for a watermark, which moves even while the table is quiet.
        let time =
            table.watermark.filter(|watermark| !is_commit_time(&table, watermark.column)).map(|watermark| {
                let mut reader = Reader::json(&table);
                move |change: &Change<Row>| {
                    time_of(&reader.change(change.clone(), Metadata::default())?, watermark.column)
                }
            });
        let mut reader = Reader::json(&table);

        stateless(opening.records(source, time), move |Record { stamp, value }, out| {
            let metadata = Metadata { committed: Some(stamp.time), sent: None };
            let value = reader
                .change(value, metadata)
                .map_err(|fault| Error::input(format_args!("table `{}`", table.name), fault))?;
            out.push(Record { stamp, value });
            Ok(())
        })
    }
}

fn is_commit_time(table: &Table, column: usize) -> bool {
    matches!(table.columns[column].origin, Origin::Metadata { .. })
}
