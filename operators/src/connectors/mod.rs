//! Sources and sinks.

mod files;
#[cfg(feature = "kafka")]
mod kafka;
mod lookup;
mod memory;

pub use files::{FileSink, FileSource, FileTable, Files};
#[cfg(feature = "kafka")]
pub use kafka::{
    DeliveryGuarantee, Kafka, KafkaPosition, KafkaSink, KafkaSource, KafkaUrl, LostOffset, PendingMessages,
    StartOffset,
};
pub use lookup::Lookup;
pub use memory::{Collect, FromIter};

#[cfg(feature = "mysql")]
mod mysql;

#[cfg(feature = "mysql")]
pub use mysql::{MySqlCdc, MySqlPosition};
