//! The compacted topic that tells which checkpoints' output is in Kafka.
//!
//! A marker's key names a writer, and its value is the last checkpoint that this writer has committed.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::BaseRecord;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::super::client::{self, Listener, REQUEST_TIMEOUT};
use super::super::error::BrokerError;
use super::super::url::KafkaUrl;
use super::pending::{PendingMessages, Writer};
use super::producer::Producer;
use flott_runtime::{Error, Result};

/// All markers are in this partition, however many the topic has.
const PARTITION: i32 = 0;

/// Makes sure of the marker topics that `recovered` output needs, and of the one for `new` output.
pub(super) fn set_up(url: &KafkaUrl, recovered: &[PendingMessages], new: Option<&str>) -> Result {
    let in_doubt = recovered.iter().filter(|pending| !pending.messages.is_empty());
    let in_doubt: BTreeSet<_> = in_doubt.map(|pending| pending.writer.marker_topic.as_str()).collect();
    for topic in in_doubt.iter().copied().chain(new.filter(|new| !in_doubt.contains(new))) {
        // A broker that creates topics on demand would give this one a retention that deletes markers.
        let admin: AdminClient<Listener> =
            client::create(url, &[], &[("allow.auto.create.topics", "false")])?;
        match client::partition_count(admin.inner(), topic, REQUEST_TIMEOUT) {
            Ok(_) => warn_unless_compacted(&admin, url, topic)?,
            Err(BrokerError::NoTopic) => {
                if in_doubt.contains(topic) {
                    tracing::warn!(
                        "{url}: the marker topic `{topic}` is gone, so nothing tells whether the restored \
                         checkpoint's output was committed. It is written now, and readers may see it twice"
                    );
                }
                create_topic(&admin, url, topic)?;
            }
            Err(error) => return Err(error.at(url)),
        }
    }
    Ok(())
}

fn create_topic(admin: &AdminClient<Listener>, url: &KafkaUrl, topic: &str) -> Result {
    // -1 is the cluster's default. Short segments let compaction keep the topic quick to read.
    let request = NewTopic::new(topic, 1, TopicReplication::Fixed(-1))
        .set("cleanup.policy", "compact")
        .set("segment.ms", "14400000");
    let created = wait_for(admin.create_topics([&request], &admin_options()))?
        .map_err(|error| BrokerError::during("create the topic for commit markers")(error).at(url))?;
    match created.into_iter().find_map(Result::err) {
        None | Some((_, RDKafkaErrorCode::TopicAlreadyExists)) => Ok(()),
        Some((topic, cause)) => Err(BrokerError::MarkerTopic { topic, cause }.at(url)),
    }
}

/// An account that may not read the topic's settings gets no warning.
fn warn_unless_compacted(admin: &AdminClient<Listener>, url: &KafkaUrl, topic: &str) -> Result {
    let described = wait_for(admin.describe_configs([&ResourceSpecifier::Topic(topic)], &admin_options()))?;
    let policy =
        described.iter().flatten().flatten().find_map(|own| own.get("cleanup.policy")?.value.as_deref());
    if let Some(policy) = policy.filter(|policy| *policy != "compact") {
        tracing::warn!(
            "{url}: the marker topic `{topic}` has cleanup.policy={policy}. Once retention has deleted a marker, \
             a restore writes its output again; set cleanup.policy=compact"
        );
    }
    Ok(())
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT))
}

fn wait_for<T>(request: impl Future<Output = T>) -> Result<T> {
    let executor = tokio::runtime::Builder::new_current_thread().build();
    Ok(executor.map_err(|cause| Error::io("start an executor", cause))?.block_on(request))
}

/// Says, as part of the open transaction, that `writer` has committed `checkpoint`.
pub(super) fn write(producer: &Producer, writer: &Writer, checkpoint: u64) -> Result<(), BrokerError> {
    let (key, value) = (writer.marker_key(), checkpoint.to_string());
    let marker = BaseRecord::to(&writer.marker_topic).partition(PARTITION);
    producer.send(marker.key(key.as_bytes()).payload(value.as_bytes()))
}

/// Whether `writer` has committed `checkpoint`. It must be fenced, so that the answer cannot change.
pub(super) fn is_committed(
    url: &KafkaUrl,
    writer: &Writer,
    checkpoint: u64,
    timeout: Duration,
) -> Result<bool> {
    let consumer = |isolation| {
        let fixed = [
            // The consumer joins no group, but librdkafka assigns no partition without a name for one.
            ("group.id", writer.transactional_id.as_str()),
            ("isolation.level", isolation),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
            ("fetch.wait.max.ms", "10"),
            ("fetch.queue.backoff.ms", "10"),
        ];
        client::create::<BaseConsumer<Listener>>(url, &[], &fixed)
    };
    // Where somebody's transaction is open, a committed reader sees an end that is too early.
    let (start, end) = consumer("read_uncommitted")?
        .fetch_watermarks(&writer.marker_topic, PARTITION, timeout)
        .map_err(|error| BrokerError::during("find the end of the commit markers")(error).at(url))?;
    if start == end {
        return Ok(false);
    }
    search(&consumer("read_committed")?, writer, checkpoint, end, timeout).map_err(|error| error.at(url))
}

fn search(
    consumer: &BaseConsumer<Listener>,
    writer: &Writer,
    checkpoint: u64,
    end: i64,
    timeout: Duration,
) -> Result<bool, BrokerError> {
    let failed = BrokerError::during("read the commit markers");
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_offset(&writer.marker_topic, PARTITION, Offset::Beginning).map_err(&failed)?;
    consumer.assign(&assignment).map_err(&failed)?;

    let key = writer.marker_key();
    let mut progressed = Instant::now();
    while progressed.elapsed() < timeout {
        match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(marker)) => {
                let committed =
                    marker.payload_view::<str>().and_then(|value| value.ok()?.parse::<u64>().ok());
                if marker.key() == Some(key.as_bytes()) && committed >= Some(checkpoint) {
                    return Ok(true);
                }
                if marker.offset() + 1 >= end {
                    return Ok(false);
                }
                progressed = Instant::now();
            }
            Some(Err(KafkaError::PartitionEOF(_))) => {
                // The position also counts the control records that end transactions.
                let positions = consumer.position().map_err(&failed)?;
                if positions.elements().iter().any(|position| position.offset().to_raw() >= Some(end)) {
                    return Ok(false);
                }
            }
            Some(Err(error)) => {
                let error = failed(error);
                if error.is_lasting() {
                    return Err(error);
                }
            }
            None => {}
        }
    }
    Err(BrokerError::MarkersHeldUp(writer.marker_topic.clone()))
}
