//! Sources and sinks.

#[cfg(feature = "kafka")]
mod kafka;
mod memory;

#[cfg(feature = "kafka")]
pub use kafka::{
    DeliveryGuarantee, Kafka, KafkaPosition, KafkaSink, KafkaSource, KafkaUrl, LostOffset, PendingMessages,
    StartOffset,
};
pub use memory::{Collect, FromIter};

#[cfg(feature = "mysql")]
mod mysql;

#[cfg(feature = "mysql")]
pub use mysql::{MySqlCdc, MySqlPosition};
