//! Writing a topic.

mod committer;
mod markers;
mod pending;
mod producer;
mod settings;

use std::time::Duration;

use flott_runtime::{Checkpoint, Context, Error, Result, Sink};
use rdkafka::producer::BaseRecord;

use self::committer::Committer;
pub use self::pending::PendingMessages;
use self::pending::{Messages, Writer};
use self::producer::Producer;
pub use self::settings::DeliveryGuarantee;
use self::settings::Settings;
use super::error::{BrokerError, SettingsError};
use crate::formats::Encoding;

/// Writes a record's key to the buffer, and says whether it has one.
type WriteKey<T> = Box<dyn Fn(&T, &mut Vec<u8>) -> bool>;

/// Writes records to a topic. [`Kafka`](super::Kafka) makes one.
///
/// With checkpoints, `read_committed` readers see each record exactly once, when its checkpoint is
/// complete. Without, a record is sent at once.
pub struct KafkaSink<T> {
    settings: Settings,
    /// The first wrong setting, which `open` reports.
    problem: Option<SettingsError>,
    encoding: Box<dyn Encoding<T>>,
    write_key: Option<WriteKey<T>>,
    key: Vec<u8>,
    value: Vec<u8>,
    delivery: Delivery,
    committer: Option<Committer>,
    /// Whether the last checkpoint has been prepared, so that nothing later waits for a commit.
    is_ending: bool,
}

enum Delivery {
    Unopened,
    AtOnce(Producer),
    AfterCheckpoint { writer: Writer, messages: Messages, max_size: usize },
}

impl<T> KafkaSink<T> {
    pub(super) fn new(url: &str, encoding: Box<dyn Encoding<T>>) -> Self {
        let (settings, problem) = match Settings::parse(url) {
            Ok(settings) => (settings, None),
            Err(problem) => (Settings::default(), Some(problem)),
        };
        Self {
            settings,
            problem,
            encoding,
            write_key: None,
            key: Vec::new(),
            value: Vec::new(),
            delivery: Delivery::Unopened,
            committer: None,
            is_ending: false,
        }
    }

    /// Gives each message a key, which picks its partition as it does in Java's client. Messages without
    /// one are spread over all partitions.
    #[must_use]
    pub fn key<K: AsRef<[u8]>>(mut self, key: impl Fn(&T) -> Option<K> + 'static) -> Self {
        let write =
            move |record: &T, out: &mut Vec<u8>| key(record).map(|key| out.extend(key.as_ref())).is_some();
        self.write_key = Some(Box::new(write));
        self
    }

    /// Chooses the guarantee, as `guarantee=` does in the URL.
    #[must_use]
    pub fn guarantee(mut self, guarantee: DeliveryGuarantee) -> Self {
        self.settings.guarantee = Some(guarantee);
        self
    }

    /// Sets how long the brokers may be away before the job fails, as `timeout=` does.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.set_timeout(timeout);
        self
    }

    /// Sets a librdkafka property.
    #[must_use]
    pub fn property(mut self, name: &str, value: &str) -> Self {
        self.problem = self.problem.or(self.settings.url.set_property(name, value).err());
        self
    }

    fn failed(&self, error: BrokerError) -> Error {
        error.at(&self.settings.url)
    }

    fn committer(&mut self) -> Result<&mut Committer> {
        let committer = match self.committer.take() {
            Some(committer) => committer,
            None => Committer::start(self.settings.url.clone(), self.settings.timeout)?,
        };
        Ok(self.committer.insert(committer))
    }

    fn writer(&self, context: &Context) -> Result<Writer> {
        let Settings { url, transactional_id_prefix: prefix, marker_topic, .. } = &self.settings;
        Ok(Writer {
            transactional_id: format!(
                "{prefix}-{}-{}-{}",
                context.lineage(),
                context.operator_id(),
                context.worker()
            ),
            run: getrandom::u64()
                .map_err(|cause| Error::external("the source of randomness", cause.to_string()))?,
            topic: url.topic.clone(),
            marker_topic: marker_topic.clone(),
        })
    }
}

impl<T: 'static> Sink<T> for KafkaSink<T> {
    type Pending = PendingMessages;

    fn open(&mut self, context: &Context, recovered: Vec<PendingMessages>) -> Result {
        self.problem.take().map_or(Ok(()), Err)?;
        let exactly_once = match self.settings.guarantee {
            Some(DeliveryGuarantee::ExactlyOnce) if !context.checkpoints_enabled() => {
                return Err(SettingsError::NoCheckpoints.into());
            }
            Some(guarantee) => guarantee == DeliveryGuarantee::ExactlyOnce,
            None => context.checkpoints_enabled(),
        };
        let Settings { url, timeout, marker_topic, .. } = &self.settings;
        if exactly_once && !url.awaits_all_replicas() {
            return Err(SettingsError::WeakAcks.into());
        }
        let connect = || -> Result<Producer> {
            let producer = Producer::new(url, None, *timeout)?;
            producer.connect(&url.topic).map_err(|error| error.at(url))?;
            Ok(producer)
        };
        self.delivery = if exactly_once {
            if context.worker() == 0 {
                connect()?;
            }
            let (writer, max_size) = (self.writer(context)?, self.settings.max_message_size());
            Delivery::AfterCheckpoint { writer, messages: Messages::default(), max_size }
        } else {
            Delivery::AtOnce(connect()?)
        };

        if context.worker() == 0 {
            markers::set_up(url, &recovered, exactly_once.then_some(marker_topic.as_str()))?;
        }

        // Two sinks of one job must recover side by side, as the writers of one sink do. New output cannot
        // overtake the old: it waits for a checkpoint, and that for this worker's `prepare`.
        if !recovered.is_empty() {
            self.committer()?.recover(recovered);
        }
        if exactly_once {
            Ok(())
        } else {
            self.committer.take().map_or(Ok(()), |mut committer| committer.wait())
        }
    }

    fn write(&mut self, record: T) -> Result {
        self.key.clear();
        self.value.clear();
        self.encoding.encode(&record, &mut self.value)?;
        let has_key = self.write_key.as_ref().is_some_and(|write_key| write_key(&record, &mut self.key));
        let (key, value) = (has_key.then_some(self.key.as_slice()), self.value.as_slice());
        let size = self.key.len() + value.len();
        let written = match &mut self.delivery {
            Delivery::Unopened => unreachable!("the runtime opens a sink before it writes to it"),
            Delivery::AtOnce(producer) => producer.send(BaseRecord {
                key,
                payload: Some(value),
                ..BaseRecord::to(&self.settings.url.topic)
            }),
            // Once in a checkpoint, such a message would fail every recovery.
            Delivery::AfterCheckpoint { max_size, .. } if size > *max_size => {
                Err(BrokerError::TooLarge { size })
            }
            Delivery::AfterCheckpoint { messages, .. } => {
                messages.push(key, value);
                Ok(())
            }
        };
        written.map_err(|error| self.failed(error))
    }

    fn flush(&mut self) -> Result {
        if let Delivery::AtOnce(producer) = &self.delivery {
            producer.check().map_err(|error| self.failed(error))?;
        }
        self.committer.as_mut().map_or(Ok(()), Committer::check)
    }

    fn prepare(&mut self, checkpoint: Checkpoint) -> Result<Option<PendingMessages>> {
        self.is_ending |= checkpoint.is_last();
        self.committer.as_mut().map_or(Ok(()), Committer::wait)?;
        match &mut self.delivery {
            Delivery::Unopened => Ok(None),
            Delivery::AtOnce(producer) => {
                producer.drain().map(|()| None).map_err(|error| error.at(&self.settings.url))
            }
            // No transaction is open and none will follow, so the next run may do without this sink.
            Delivery::AfterCheckpoint { messages, .. } if checkpoint.is_last() && messages.is_empty() => {
                Ok(None)
            }
            // Even without messages, this tells a recovery whom to fence.
            Delivery::AfterCheckpoint { writer, messages, .. } => Ok(Some(PendingMessages {
                writer: writer.clone(),
                checkpoint: checkpoint.id(),
                messages: std::mem::take(messages),
            })),
        }
    }

    fn commit(&mut self, pending: PendingMessages) -> Result {
        if !pending.messages.is_empty() {
            self.committer()?.commit(pending);
        }
        match &mut self.committer {
            Some(committer) if self.is_ending => committer.wait(),
            _ => Ok(()),
        }
    }
}
