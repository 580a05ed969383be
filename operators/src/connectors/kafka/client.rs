//! Making librdkafka clients, and hearing what they have to say.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::client::{Client, ClientContext};
use rdkafka::config::{ClientConfig, FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::topic_partition_list::TopicPartitionList;

use super::error::{BrokerError, SettingsError};
use super::url::KafkaUrl;

/// How long a job waits at its start for a first answer from the brokers.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a broker may not know a topic, when either of them is new.
pub(super) const TOPIC_GRACE: Duration = Duration::from_secs(2);
/// How long a single request may take.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Properties of every client, unless the user sets them.
const DEFAULTS: &[(&str, &str)] = &[
    ("client.id", "flott"),
    ("reconnect.backoff.max.ms", "1000"),
    ("socket.keepalive.enable", "true"),
    ("enable.metrics.push", "false"),
];

/// A client with the user's properties, which override `defaults` and are overridden by `fixed`.
pub(super) fn create<C: FromClientConfigAndContext<Listener>>(
    url: &KafkaUrl,
    defaults: &[(&str, &str)],
    fixed: &[(&str, &str)],
) -> Result<C, SettingsError> {
    let mut config = ClientConfig::new();
    let chosen = url.properties.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in DEFAULTS.iter().chain(defaults).copied().chain(chosen).chain(fixed.iter().copied()) {
        // Properties are applied in no order, so an alias must not stand beside the name it means.
        let name = match name {
            "queue.buffering.max.ms" => "linger.ms",
            "request.required.acks" => "acks",
            name => name,
        };
        config.set(name, value);
    }
    let debug = url.property("debug").is_some();
    config.set("bootstrap.servers", &url.brokers);
    config.set_log_level(if debug { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Emerg });
    config.create_with_context(Listener::default()).map_err(|error| {
        SettingsError::Properties(match error {
            // The error's own text would show the value.
            KafkaError::ClientConfig(_, description, _name, _value) => description,
            KafkaError::ClientCreation(description) => description,
            _ => "a name or value holds a NUL character".to_owned(),
        })
    })
}

/// The number of partitions of `topic`, if the brokers answer within `timeout`.
pub(super) fn partition_count(
    client: &Client<Listener>,
    topic: &str,
    timeout: Duration,
) -> Result<i32, BrokerError> {
    let failed = BrokerError::during("look the topic up");
    let metadata = client.fetch_metadata(Some(topic), timeout).map_err(&failed)?;
    let topic = metadata.topics().first().ok_or(BrokerError::NoTopic)?;
    match topic.error().map(RDKafkaErrorCode::from) {
        None => Ok(topic.partitions().len() as i32),
        Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Err(BrokerError::NoTopic),
        Some(code) => Err(failed(KafkaError::MetadataFetch(code))),
    }
}

/// Makes first contact, and gives the number of partitions of `topic` or the real reason why there is none.
/// `serve` handles an event from the client's main queue, if one is waiting.
pub(super) fn connect(client: &Client<Listener>, topic: &str, serve: impl Fn()) -> Result<i32, BrokerError> {
    let started = Instant::now();
    let mut missing_since = None;
    loop {
        // A refusal shows only between attempts, so they start short; they grow for a distant broker.
        let timeout = (started.elapsed() / 2).max(Duration::from_millis(500));
        let error = match partition_count(client, topic, timeout) {
            Ok(count) => return Ok(count),
            Err(BrokerError::NoTopic)
                if missing_since.get_or_insert_with(Instant::now).elapsed() < TOPIC_GRACE =>
            {
                std::thread::sleep(Duration::from_millis(100));
                continue;
            }
            Err(error) if error.is_lasting() => return Err(error),
            Err(error) => error,
        };
        (0..32).for_each(|_| serve());
        match client.context().heard().connection_error.clone() {
            Some((RDKafkaErrorCode::Authentication | RDKafkaErrorCode::SSL, reason)) => {
                return Err(BrokerError::Handshake(reason));
            }
            _ if started.elapsed() < CONNECT_TIMEOUT => {}
            Some((_, reason)) => return Err(BrokerError::Unreachable(reason)),
            None => return Err(BrokerError::Unreachable(error.to_string())),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Takes a client's callbacks.
#[derive(Default)]
pub(super) struct Listener(Mutex<Heard>);

#[derive(Default)]
struct Heard {
    /// The latest reason why a connection failed, which says more than a request's "timed out".
    connection_error: Option<(RDKafkaErrorCode, String)>,
    /// The first message that could not be delivered.
    delivery_error: Option<KafkaError>,
    commits_fail: bool,
}

impl Listener {
    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `error`, with the latest connection failure if there was one.
    pub(super) fn explain(&self, error: &BrokerError) -> String {
        match self.heard().connection_error.take() {
            Some((_, reason)) => reason,
            None => error.to_string(),
        }
    }

    pub(super) fn check_deliveries(&self) -> Result<(), BrokerError> {
        match self.heard().delivery_error.clone() {
            None => Ok(()),
            Some(KafkaError::MessageProduction(RDKafkaErrorCode::MessageSizeTooLarge)) => {
                Err(BrokerError::OverTopicLimit)
            }
            Some(cause) => Err(BrokerError::Request { action: "write a message", cause }),
        }
    }
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::info!("librdkafka {facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            None | Some(RDKafkaErrorCode::PartitionEOF | RDKafkaErrorCode::AllBrokersDown) => {}
            Some(code) => {
                tracing::debug!("librdkafka: {reason}");
                self.heard().connection_error = Some((code, reason.to_owned()));
            }
        }
    }
}

impl ConsumerContext for Listener {
    /// The checkpoint is what a job resumes from, so a failed commit only misleads lag monitors.
    fn commit_callback(&self, result: KafkaResult<()>, offsets: &TopicPartitionList) {
        let result = result.and_then(|()| offsets.elements().iter().try_for_each(|offset| offset.error()));
        let failed_before = std::mem::replace(&mut self.heard().commits_fail, result.is_err());
        if let (Err(error), false) = (result, failed_before) {
            tracing::warn!(
                "cannot commit offsets to the Kafka group, so its lag will look too large: {error}"
            );
        }
    }
}

impl ProducerContext for Listener {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.heard().delivery_error.get_or_insert_with(|| error.clone());
        }
    }
}
