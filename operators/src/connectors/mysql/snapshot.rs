//! Reads the whole table as of one moment.

use mysql_async::prelude::Queryable;
use xxhash_rust::xxh3::xxh3_128;

use super::binlog::{Binlog, Place};
use super::error::{Fault, Gap};
use super::handover;
use super::outbox::Outbox;
use super::schema::{Schema, explain_select};
use super::server::{Server, within};
use crate::Change;

/// Where the changes that follow a snapshot come from.
pub(super) enum Continuation {
    /// A connection that is to become a binlog reader.
    New(Server),
    /// A reader that is kept, because it remembers the XA transactions that are prepared.
    Kept(Box<Binlog>),
}

/// Emits a snapshot, and gives a binlog reader that stands exactly after it.
///
/// The snapshot sees every transaction before the handover's place, and none after the end that the binlog
/// has once it has begun. Those in between it may see or not, so they are replayed on top of its rows. A
/// change sets or removes a whole row, so applying it again does no harm.
pub(super) async fn take(
    server: &mut Server,
    continuation: Continuation,
    outbox: &mut Outbox,
) -> Result<Binlog, Fault> {
    let (file, offset) = handover::begin_snapshot(server).await?;
    let start = Place::new(&file, offset).ok_or(Gap::Reset)?;
    let schema = Schema::read(server).await?;
    schema.check_logged(server).await?;
    let end = server.mark().await?;
    let mut binlog = match continuation {
        Continuation::New(connection) => Binlog::open(connection, schema, &file, offset).await?,
        Continuation::Kept(binlog) => *binlog,
    };

    // The overlap is read first: a gap in it makes the rows useless, and they can be many.
    let (mut overlap, mut time) = (Vec::new(), end.time);
    while !binlog.has_passed(end.place) {
        let is_in_snapshot = !binlog.has_passed(start);
        let Some(commit) = binlog.next().await? else { continue };
        time = time.max(commit.time);
        match commit.changes {
            Ok(_) | Err(Gap::EarlierXa) if is_in_snapshot => {}
            changes => overlap.extend(changes?),
        }
    }

    outbox.begin_snapshot(time);
    let Content { rows, .. } = scan(server, binlog.schema(), Some(outbox)).await?;
    server.run("COMMIT").await?;
    for change in overlap {
        outbox.add_to_snapshot(change).await?;
    }
    outbox.end_snapshot(time, Some(binlog.bookmark())).await?;
    tracing::info!("{}: read {rows} rows, and following the binlog", server.settings);
    Ok(binlog)
}

/// Emits a snapshot unless the table's content still has the hash `known`. Gives its time and hash.
pub(super) async fn take_if_changed(
    server: &mut Server,
    known: Option<u128>,
    outbox: &mut Outbox,
) -> Result<(i64, u128), Fault> {
    server.run(handover::BEGIN).await?;
    let time = server.clock().await?;
    let schema = Schema::read(server).await?;
    let hash = match known {
        Some(known) if scan(server, &schema, None).await?.hash == known => known,
        _ => {
            outbox.begin_snapshot(time);
            let content = scan(server, &schema, Some(outbox)).await?;
            outbox.end_snapshot(time, None).await?;
            tracing::info!("{}: read {} rows", server.settings, content.rows);
            content.hash
        }
    };
    server.run("COMMIT").await?;
    Ok((time, hash))
}

#[derive(Default)]
struct Content {
    rows: u64,
    /// The sum of the rows' hashes, which does not depend on their order.
    hash: u128,
}

/// Reads every row, and adds each to the outbox, if there is one, as it arrives.
async fn scan(
    server: &mut Server,
    schema: &Schema,
    mut outbox: Option<&mut Outbox>,
) -> Result<Content, Fault> {
    let timeout = server.settings.timeout;
    // Only a prepared statement gives a FLOAT's exact value.
    let prepared =
        within(timeout, server.connection.prep(schema.query(&server.settings.quoted_table()))).await;
    let statement = prepared.map_err(|fault| explain_select(fault, server))?;
    let mut rows = within(timeout, server.connection.exec_iter(&statement, ())).await?;
    let mut content = Content::default();
    while let Some(row) = within(timeout, rows.next()).await? {
        let row = schema.render(&mysql_async::Row::unwrap(row));
        content.rows += 1;
        content.hash = content.hash.wrapping_add(xxh3_128(row.as_bytes()));
        if let Some(outbox) = &mut outbox {
            outbox.add_to_snapshot(Change::Upsert(row)).await?;
        }
    }
    Ok(content)
}
