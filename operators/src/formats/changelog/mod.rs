//! Changelogs, as Debezium, Canal and Maxwell write them.

mod canal;
mod debezium;
mod envelope;
mod error;
mod json;
mod logical_types;
mod maxwell;
mod sightings;
#[cfg(test)]
mod tests;
mod upsert;

use std::fmt;
use std::sync::Arc;

use flott_runtime::{Cause, Error, Result};
use serde::de::DeserializeOwned;

use self::envelope::{Envelope, TableFilter, Unwrapper};
use super::{Decoded, Decoder, Format, Input, Json, Message, Origin, Row, RowError};
use crate::Change;

/// A table's changes, each with the time at which its database committed it.
///
/// A message gives any number of [`Change`]s: none for DDL or a heartbeat, several for a Canal batch.
/// If one of its rows cannot be read, the whole message is unreadable.
///
/// ```
/// use flott_operators::Change;
/// use flott_operators::formats::{Changelog, Decoded, Format, Message};
///
/// #[derive(Debug, PartialEq, serde::Deserialize)]
/// struct Limit {
///     id: u64,
/// }
///
/// let format = Changelog::maxwell().table("limits")?.typed::<Limit>();
/// let message = br#"{"database":"shop","table":"limits","type":"delete","ts":60,"data":{"id":7}}"#;
/// let mut decoded = Vec::new();
/// format.decoder("cdc:0").decode_messages(&[Message::new(0, message)], &mut decoded)?;
///
/// let record = Change::Delete(Limit { id: 7 });
/// assert_eq!(decoded, [Decoded::Record { offset: 0, commit_time: Some(60_000), record }]);
/// # Ok::<(), flott_runtime::Error>(())
/// ```
pub struct Changelog<T = Row> {
    unwrapper: Unwrapper,
    convert: fn(Row) -> Result<T, RowError>,
}

impl Changelog {
    /// `debezium-json`, with or without the schema in each message.
    pub fn debezium() -> Self {
        Self::of(Envelope::Debezium)
    }

    /// `canal-json`: Canal's flat messages.
    pub fn canal() -> Self {
        Self::of(Envelope::Canal)
    }

    /// `maxwell-json`.
    pub fn maxwell() -> Self {
        Self::of(Envelope::Maxwell)
    }

    /// Plain JSON rows, as a compacted topic holds them. Each is a [`Change::Upsert`].
    ///
    /// A tombstone is a [`Change::Delete`] of a row that has only its key. If the message's key is a
    /// JSON object, that is the row; any other key is the value of `key_column`.
    pub fn upserts(key_column: impl Into<String>) -> Self {
        Self::of(Envelope::Upsert(key_column.into()))
    }

    /// The format that Flink calls `name`: `debezium-json`, `canal-json` or `maxwell-json`.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "debezium-json" => Some(Self::debezium()),
            "canal-json" => Some(Self::canal()),
            "maxwell-json" => Some(Self::maxwell()),
            _ => None,
        }
    }

    fn of(envelope: Envelope) -> Self {
        Self { unwrapper: Unwrapper::new(envelope), convert: Ok }
    }

    /// Reads each row as a `T`, by [`Row::parse`].
    pub fn typed<T: DeserializeOwned>(self) -> Changelog<T> {
        Changelog { unwrapper: self.unwrapper, convert: |row| row.parse() }
    }
}

impl<T> Changelog<T> {
    /// Keeps only the changes in databases whose whole name matches this regular expression.
    pub fn database(mut self, pattern: &str) -> Result<Self> {
        self.unwrapper.filter.database = Some(TableFilter::pattern(pattern).map_err(Error::settings)?);
        Ok(self)
    }

    /// Keeps only the changes to tables whose whole name matches this regular expression.
    pub fn table(mut self, pattern: &str) -> Result<Self> {
        self.unwrapper.filter.table = Some(TableFilter::pattern(pattern).map_err(Error::settings)?);
        Ok(self)
    }

    /// Says that Debezium writes `column` as a base64 decimal with `scale` digits after the point.
    /// Only messages without a schema need this.
    #[must_use]
    pub fn decimal(mut self, column: impl Into<String>, scale: i32) -> Self {
        self.unwrapper.decimals.push((column.into(), scale));
        self
    }
}

impl<T> Clone for Changelog<T> {
    fn clone(&self) -> Self {
        Self { unwrapper: self.unwrapper.clone(), convert: self.convert }
    }
}

impl<T> fmt::Debug for Changelog<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Changelog").field(&self.unwrapper).finish()
    }
}

impl<T: 'static> Format for Changelog<T> {
    type Record = Change<T>;

    fn decoder(&self, name: &str) -> Box<dyn Decoder<Change<T>>> {
        let json = Json::new().skip_nulls().decoder(name);
        Box::new(ChangelogDecoder { format: self.clone(), json, name: name.into() })
    }
}

struct ChangelogDecoder<T> {
    format: Changelog<T>,
    /// Finds the messages in a stream, and holds them to the limits of any JSON input.
    json: Box<dyn Decoder<Row>>,
    name: Arc<str>,
}

impl<T> ChangelogDecoder<T> {
    fn open_all(
        &mut self,
        key: Option<&[u8]>,
        messages: Vec<Decoded<Row>>,
        out: &mut Vec<Decoded<Change<T>>>,
    ) {
        for message in messages {
            match message {
                Decoded::Record { record, .. } => self.open(record.origin(), key, Some(record.raw()), out),
                Decoded::Unreadable(message) => out.push(Decoded::Unreadable(message)),
            }
        }
    }

    fn open(
        &mut self,
        origin: Origin,
        key: Option<&[u8]>,
        value: Option<&str>,
        out: &mut Vec<Decoded<Change<T>>>,
    ) {
        let Changelog { unwrapper, convert } = &mut self.format;
        let start = out.len();
        let outcome = unwrapper.open(key, value).map_err(Cause::from).and_then(|commit| {
            for change in commit.changes {
                let record = change
                    .try_map(|row| Row::from_json(&row.to_json(), origin.clone()).and_then(*convert))?;
                out.push(Decoded::Record { offset: origin.offset(), commit_time: commit.time, record });
            }
            Ok(())
        });
        if let Err(cause) = outcome {
            out.truncate(start);
            out.push(Decoded::unreadable(origin, cause, value.unwrap_or("null")));
        }
    }
}

impl<T> Decoder<Change<T>> for ChangelogDecoder<T> {
    fn decode(&mut self, input: Input<'_>, out: &mut Vec<Decoded<Change<T>>>) -> Result<usize> {
        let mut messages = Vec::new();
        let length = input.bytes.len();
        let taken = self.json.decode(input, &mut messages)?;
        self.open_all(None, messages, out);
        if taken == length {
            self.format.unwrapper.warn_of_idle_settings(&self.name);
        }
        Ok(taken)
    }

    fn decode_messages(&mut self, messages: &[Message<'_>], out: &mut Vec<Decoded<Change<T>>>) -> Result {
        for message in messages {
            let mut decoded = Vec::new();
            self.json.decode_messages(&[*message], &mut decoded)?;
            if decoded.is_empty() {
                self.open(Origin::new(Arc::clone(&self.name), message.offset), message.key, None, out);
            }
            self.open_all(message.key, decoded, out);
        }
        self.format.unwrapper.warn_of_idle_settings(&self.name);
        Ok(())
    }

    fn bookmark(&self) -> Vec<u8> {
        let bookmark = (self.json.bookmark(), &self.format.unwrapper.tables, &self.format.unwrapper.latest);
        bincode::serialize(&bookmark).expect("bytes and names can be encoded")
    }

    fn resume(&mut self, bookmark: &[u8]) -> Result {
        let json: Vec<u8>;
        (json, self.format.unwrapper.tables, self.format.unwrapper.latest) = bincode::deserialize(bookmark)
            .map_err(|_| {
            Error::Restore(format!("{} was not read as a changelog before", self.name).into())
        })?;
        self.json.resume(&json)
    }
}
