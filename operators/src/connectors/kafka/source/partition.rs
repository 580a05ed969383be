//! Reading one partition.

use std::time::Duration;

use flott_runtime::time::NO_TIME;
use flott_runtime::{Data, Partition, Reader, Reject, Result, Waker};
use rdkafka::Message as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;

use super::super::client::REQUEST_TIMEOUT;
use super::super::error::BrokerError;
use super::consumer::{Consumer, Queue};
use super::settings::Settings;
use super::start::{self, Start};
use super::{KafkaPosition, partition_name};
use crate::formats::{BoxFormat, Decoded, Decoder, Format, Message};

/// How much more one poll may read.
pub(super) struct Budget {
    bytes: usize,
    messages: usize,
}

impl Budget {
    pub(super) fn new(room: usize) -> Self {
        Self { bytes: 512 << 10, messages: room.min(4096) }
    }

    fn is_spent(&self) -> bool {
        self.bytes == 0 || self.messages == 0
    }
}

pub(super) struct PartitionReader<T> {
    pub(super) number: i32,
    name: String,
    pub(super) handle: Partition,
    queue: Queue,
    decoder: Box<dyn Decoder<T>>,
    /// The first offset that has not been read.
    next: i64,
    /// The partition's end when the job started.
    first_end: i64,
    /// Its end as last heard.
    end: i64,
    /// Its end as the monitor last reported it. Unlike other news, its reports come in order.
    reported_end: i64,
    pub(super) is_finished: bool,
}

impl<T: Data> PartitionReader<T> {
    /// Sets the partition up, for the caller to [fetch](Consumer::fetch) it.
    pub(super) fn new(
        start: Start,
        consumer: &Consumer,
        settings: &Settings,
        format: &BoxFormat<T>,
        waker: Waker,
        out: &mut Reader<T>,
    ) -> Result<Self> {
        let name = partition_name(&settings.url.topic, start.partition);
        let mut decoder = format.decoder(&name);
        start.bookmark.map_or(Ok(()), |bookmark| decoder.resume(&bookmark))?;
        Ok(Self {
            number: start.partition,
            handle: out.add_partition(&name),
            name,
            queue: consumer.queue(start.partition, waker).map_err(|error| error.at(&settings.url))?,
            decoder,
            next: start.backlog.start,
            first_end: start.backlog.end,
            end: start.backlog.end,
            reported_end: start.backlog.end,
            is_finished: false,
        })
    }

    pub(super) fn position(&self) -> (String, KafkaPosition) {
        (self.name.clone(), KafkaPosition { next: self.next, bookmark: self.decoder.bookmark() })
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.next >= self.first_end
    }

    /// Takes in the monitor's report.
    pub(super) fn note_end(&mut self, end: i64) {
        if end < self.reported_end {
            tracing::warn!(
                "{}: its end has gone back from offset {} to {end}, as if the topic had been made anew. New messages \
                 before offset {} may not be read",
                self.name,
                self.reported_end,
                self.next
            );
        }
        (self.end, self.reported_end) = (end, end);
    }

    /// How many offsets are known to be unread.
    pub(super) fn lag(&self) -> i64 {
        (self.end - self.next).max(0)
    }

    /// Emits fetched messages as one batch, and says whether the queue is now empty.
    pub(super) fn read(
        &mut self,
        consumer: &Consumer,
        settings: &Settings,
        budget: &mut Budget,
        out: &mut Reader<T>,
    ) -> Result<bool> {
        let stop = if settings.stop_at_end { self.first_end } else { i64::MAX };
        let (mut batch, mut event, mut is_empty) = (Vec::new(), None, false);
        while !budget.is_spent() && event.is_none() && !is_empty && self.next < stop {
            match self.queue.poll(Duration::ZERO) {
                Some(Ok(message)) if message.offset() >= stop => self.next = stop,
                Some(Ok(message)) => {
                    budget.bytes = budget.bytes.saturating_sub(message.payload_len());
                    budget.messages -= 1;
                    self.next = message.offset() + 1;
                    batch.push(message);
                }
                Some(Err(error)) => event = Some(error),
                None => is_empty = true,
            }
        }
        emit(&batch, &mut *self.decoder, self.handle, out)?;
        drop(batch);

        let failed = |error: BrokerError| error.at(&settings.url);
        match event {
            None => {}
            // The last offsets may be transactions' control records, aborted or compacted away.
            Some(KafkaError::PartitionEOF(_)) => {
                let position = consumer.position(self.number).map_err(failed)?;
                self.next = self.next.max(self.first_end).max(position.unwrap_or_default());
            }
            Some(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset)) => {
                self.relocate(consumer, settings)?
            }
            // librdkafka fetches again once the partition has a leader, and the monitor notices a deleted topic.
            Some(KafkaError::MessageConsumption(code)) if is_away(code) => {}
            Some(cause) => return Err(failed(BrokerError::Request { action: "read", cause })),
        }
        if self.next >= stop {
            consumer.stop_fetching(self.number).map_err(failed)?;
            self.is_finished = true;
            out.finish(self.handle);
        }
        Ok(is_empty)
    }

    /// The broker has said that the next offset is out of its range, and librdkafka has stopped fetching.
    #[cold]
    fn relocate(&mut self, consumer: &Consumer, settings: &Settings) -> Result {
        let failed = |error: BrokerError| error.at(&settings.url);
        match consumer.ranges(&[self.number], REQUEST_TIMEOUT).map(|mut ranges| ranges.remove(0)) {
            Ok(held) => {
                self.next = start::checked(settings, &self.name, self.next, &held)?;
                (self.first_end, self.end) = (self.first_end.min(held.end), held.end);
            }
            Err(error) if error.is_lasting() => return Err(failed(error)),
            // A broker that is just starting says so too. If the offset is really lost, it will say so again.
            Err(error) => tracing::warn!("{}: {error}; trying again", self.name),
        }
        consumer
            .stop_fetching(self.number)
            .and_then(|()| consumer.fetch([(self.number, self.next)]))
            .map_err(failed)
    }
}

/// Whether a fetch failed only because the brokers are starting, stopping or electing a leader.
fn is_away(code: RDKafkaErrorCode) -> bool {
    use RDKafkaErrorCode as Code;
    matches!(
        code,
        Code::UnknownPartition
            | Code::UnknownTopic
            | Code::UnknownTopicOrPartition
            | Code::LeaderNotAvailable
            | Code::NotLeaderForPartition
            | Code::RequestTimedOut
            | Code::OperationTimedOut
            | Code::BrokerTransportFailure
    )
}

fn emit<T: Data>(
    batch: &[BorrowedMessage<'_>],
    decoder: &mut dyn Decoder<T>,
    partition: Partition,
    out: &mut Reader<T>,
) -> Result {
    if batch.is_empty() {
        return Ok(());
    }
    let messages: Vec<_> = batch
        .iter()
        .map(|message| {
            Message::new(message.offset() as u64, message.payload().unwrap_or_default())
                .key(message.key())
                .timestamp(message.timestamp().to_millis())
        })
        .collect();
    let mut decoded = Vec::with_capacity(messages.len());
    decoder.decode_messages(&messages, &mut decoded)?;

    let mut index = 0;
    for decoded in decoded {
        match decoded {
            Decoded::Record { offset, commit_time, record } => {
                index += messages[index..].iter().take_while(|message| message.offset < offset).count();
                let timestamp = || messages.get(index)?.timestamp;
                out.emit_at(partition, offset, commit_time.or_else(timestamp).unwrap_or(NO_TIME), record);
            }
            Decoded::Unreadable(message) => {
                out.reject(Reject {
                    source: message.origin.to_string(),
                    reason: message.reason,
                    raw: message.raw,
                })?;
            }
        }
    }
    Ok(())
}
