//! One worker's consumer of one topic.
//!
//! It joins no group: partitions are assigned by number, and each has a queue of its own, so that one can
//! be paused just by not reading it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use flott_runtime::{Result, Waker};
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{Offset, TopicPartitionList};

use super::super::client::{self, Listener, REQUEST_TIMEOUT};
use super::super::error::BrokerError;
use super::super::url::KafkaUrl;

const DEFAULTS: &[(&str, &str)] = &[
    ("isolation.level", "read_committed"),
    // A waiting fetch holds up all else on its connection, including the news of having caught up.
    ("fetch.wait.max.ms", "100"),
    // These bound each partition's queue, and say how soon one that was full is filled again.
    ("queued.max.messages.kbytes", "8192"),
    ("queued.min.messages", "50000"),
    ("fetch.queue.backoff.ms", "10"),
    // Without a membership, this only bounds how long closing waits for an offset commit.
    ("session.timeout.ms", "6000"),
];

pub(super) type Queue = PartitionQueue<Listener>;

#[derive(Clone)]
pub(super) struct Consumer {
    client: Arc<BaseConsumer<Listener>>,
    topic: String,
}

impl Consumer {
    pub(super) fn new(url: &KafkaUrl, group: &str) -> Result<Self> {
        let fixed = [
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
        ];
        Ok(Self { client: Arc::new(client::create(url, DEFAULTS, &fixed)?), topic: url.topic.clone() })
    }

    /// Makes first contact, and gives the number of partitions.
    pub(super) fn connect(&self) -> Result<i32, BrokerError> {
        client::connect(self.client.client(), &self.topic, || drop(self.client.poll(Duration::ZERO)))
    }

    pub(super) fn partition_count(&self, timeout: Duration) -> Result<i32, BrokerError> {
        client::partition_count(self.client.client(), &self.topic, timeout)
    }

    /// Handles the events that belong to no partition, for at most `timeout`.
    pub(super) fn serve(&self, timeout: Duration) -> Result<(), BrokerError> {
        let cause = match self.client.poll(timeout) {
            Some(Err(cause @ KafkaError::MessageConsumptionFatal(_))) => cause,
            Some(Ok(_)) => KafkaError::Subscription("a message bypassed its partition's queue".to_owned()),
            // The client gets over the rest by itself.
            Some(Err(_)) | None => return Ok(()),
        };
        Err(BrokerError::Request { action: "read", cause })
    }

    pub(super) fn explain(&self, error: &BrokerError) -> String {
        self.client.context().explain(error)
    }

    /// For each of `partitions`, the offset of its beginning, of its end or of a time. The end is that of
    /// what may be read, so before any open transaction.
    pub(super) fn offsets(
        &self,
        partitions: &[i32],
        of: Offset,
        timeout: Duration,
    ) -> Result<Vec<Option<i64>>, BrokerError> {
        self.ask(partitions, of, |list| self.client.offsets_for_times(list, timeout))
            .map_err(BrokerError::during("look offsets up"))
    }

    /// [`Consumer::offsets`] of the beginning or the end, which every partition has.
    pub(super) fn edges(
        &self,
        partitions: &[i32],
        of: Offset,
        timeout: Duration,
    ) -> Result<Vec<i64>, BrokerError> {
        let edges: Option<_> = self.offsets(partitions, of, timeout)?.into_iter().collect();
        edges.ok_or_else(|| BrokerError::Unreachable("a partition has no leader".to_owned()))
    }

    /// The offsets that each of `partitions` holds.
    pub(super) fn ranges(
        &self,
        partitions: &[i32],
        timeout: Duration,
    ) -> Result<Vec<Range<i64>>, BrokerError> {
        let starts = self.edges(partitions, Offset::Beginning, timeout)?;
        let ends = self.edges(partitions, Offset::End, timeout)?;
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end).collect())
    }

    /// The group's offsets.
    pub(super) fn committed(&self, partitions: &[i32]) -> Result<Vec<Option<i64>>, BrokerError> {
        self.ask(partitions, Offset::Invalid, |list| self.client.committed_offsets(list, REQUEST_TIMEOUT))
            .map_err(BrokerError::during("read the group's offsets"))
    }

    /// The offset after everything that was taken from the partition's queue. Unlike the last message's
    /// offset, this counts the control records that end transactions.
    pub(super) fn position(&self, partition: i32) -> Result<Option<i64>, BrokerError> {
        let positions = self.ask(&[partition], Offset::Invalid, |_| self.client.position());
        Ok(positions.map_err(BrokerError::during("tell the consumer's position"))?[0])
    }

    fn ask(
        &self,
        partitions: &[i32],
        offset: Offset,
        request: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
    ) -> KafkaResult<Vec<Option<i64>>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let answers = request(self.list(partitions.iter().map(|&partition| (partition, offset)))?)?;
        let answer = |&partition: &i32| {
            let Some(answer) = answers.find_partition(&self.topic, partition) else { return Ok(None) };
            answer.error().map(|()| answer.offset().to_raw().filter(|&offset| offset >= 0))
        };
        partitions.iter().map(answer).collect()
    }

    fn list(&self, offsets: impl IntoIterator<Item = (i32, Offset)>) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        offsets
            .into_iter()
            .try_for_each(|(partition, offset)| list.add_partition_offset(&self.topic, partition, offset))?;
        Ok(list)
    }

    /// The partition's own queue, which calls `waker` when it stops being empty. It must be taken before
    /// the partition is fetched, or the first messages go to the common queue.
    pub(super) fn queue(&self, partition: i32, waker: Waker) -> Result<Queue, BrokerError> {
        let mut queue =
            self.client.split_partition_queue(&self.topic, partition).ok_or(BrokerError::NoTopic)?;
        queue.set_nonempty_callback(move || waker.wake());
        Ok(queue)
    }

    /// Starts to fetch each partition from its offset.
    pub(super) fn fetch(&self, offsets: impl IntoIterator<Item = (i32, i64)>) -> Result<(), BrokerError> {
        self.list(offsets.into_iter().map(|(partition, offset)| (partition, Offset::Offset(offset))))
            .and_then(|list| self.client.incremental_assign(&list))
            .map_err(BrokerError::during("start to read"))
    }

    pub(super) fn stop_fetching(&self, partition: i32) -> Result<(), BrokerError> {
        self.list([(partition, Offset::Invalid)])
            .and_then(|list| self.client.incremental_unassign(&list))
            .map_err(BrokerError::during("stop reading"))
    }

    /// Sends offsets to the group without waiting. The [`Listener`] hears how that ends.
    pub(super) fn commit(&self, offsets: impl IntoIterator<Item = (i32, i64)>) -> Result<(), BrokerError> {
        self.list(offsets.into_iter().map(|(partition, offset)| (partition, Offset::Offset(offset))))
            .and_then(|list| self.client.commit(&list, CommitMode::Async))
            .map_err(BrokerError::during("commit offsets"))
    }
}
