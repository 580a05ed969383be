//! A real Apache Kafka broker on loopback, and the clients that tests feed and read it with.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message as _, Offset, TopicPartitionList};

use crate::keeper::{Keeper, cache, free_port};

/// How long anything may take on a busy machine before the test gives up.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The account on [`Broker::secure_address`], for PLAIN and SCRAM-SHA-256.
pub const USER: &str = "app";
/// The password of [`USER`].
pub const PASSWORD: &str = "correct-horse";

/// Java options for a quick start in little memory.
const SMALL_JVM: &[&str] = &["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"];

/// A single KRaft node. It ends when it is dropped, or when this process does, however that ends.
pub struct Broker {
    keeper: Keeper,
    port: u16,
    secure_port: u16,
}

/// A message that was read back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// The partition that it was in.
    pub partition: i32,
    /// Its key, if it has one.
    pub key: Option<String>,
    /// Its value, which is empty for a tombstone.
    pub value: String,
}

impl Broker {
    /// The broker of all the tests that leave it running. Each test makes its own topics there.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Broker> = LazyLock::new(Broker::start);
        &SHARED
    }

    /// Starts a broker of the caller's own, to stop and restart.
    pub fn start() -> Self {
        Self::start_with(SMALL_JVM)
    }

    /// Starts a broker with these options for `java`, such as a benchmark's larger heap.
    pub fn start_with(java_options: &[&str]) -> Self {
        let mut server = Command::new("java");
        server.args(java_options).arg("-cp").arg(class_path()).args(["kafka.Kafka", "server.properties"]);
        let broker = Self {
            keeper: Keeper::new(&server, Keeper::folder()),
            port: free_port(),
            secure_port: free_port(),
        };
        broker.configure(free_port());
        broker.resume();
        broker
    }

    fn configure(&self, controller_port: u16) {
        let (folder, port, secure_port) = (&self.keeper.folder, self.port, self.secure_port);
        succeed(
            Command::new("openssl")
                .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2".split(' '))
                .args("-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1".split(' '))
                .args("-keyout key.pem -out certificate.pem".split(' '))
                .current_dir(folder),
        );
        let pem = ["key.pem", "certificate.pem"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
        fs::write(folder.join("keystore.pem"), pem.concat()).unwrap();

        let security = "org.apache.kafka.common.security";
        let clients = format!("PLAINTEXT://127.0.0.1:{port},SASL_SSL://127.0.0.1:{secure_port}");
        let properties = format!(
            "process.roles=broker,controller
             node.id=1
             log.dirs=data
             listeners={clients},CONTROLLER://127.0.0.1:{controller_port}
             advertised.listeners={clients}
             controller.listener.names=CONTROLLER
             controller.quorum.voters=1@127.0.0.1:{controller_port}
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
             ssl.keystore.type=PEM
             ssl.keystore.location=keystore.pem
             sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256
             listener.name.sasl_ssl.plain.sasl.jaas.config=\
                 {security}.plain.PlainLoginModule required user_{USER}=\"{PASSWORD}\";
             listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={security}.scram.ScramLoginModule required;
             auto.create.topics.enable=false
             offsets.topic.replication.factor=1
             offsets.topic.num.partitions=1
             transaction.state.log.replication.factor=1
             transaction.state.log.min.isr=1
             transaction.state.log.num.partitions=1
             log.cleaner.dedupe.buffer.size=4194304
             broker.heartbeat.interval.ms=500
             broker.session.timeout.ms=6000
             "
        );
        fs::write(folder.join("server.properties"), properties).unwrap();
        succeed(
            Command::new("java")
                .args(SMALL_JVM)
                .arg("-cp")
                .arg(class_path())
                .args(
                    "kafka.tools.StorageTool format -c server.properties -t ZmxvdHQtdGVzdC1rYWZrYQ"
                        .split(' '),
                )
                .args(["--add-scram", &format!("SCRAM-SHA-256=[name={USER},password={PASSWORD}]")])
                .current_dir(folder),
        );
    }

    /// Kills the broker. Its data and its ports stay for [`Broker::resume`].
    pub fn stop(&self) {
        self.keeper.order("KILL");
    }

    /// Starts the stopped broker, and waits until it serves.
    pub fn resume(&self) {
        let earlier = self.keeper.log().len();
        self.keeper.order("START");
        let deadline = Instant::now() + PATIENCE;
        loop {
            let log = self.keeper.log().split_off(earlier);
            if log.contains("Kafka Server started") {
                return;
            }
            let failed = log.contains("Exiting Kafka") || Instant::now() > deadline;
            assert!(!failed, "the Kafka broker did not start:\n{log}");
            thread::sleep(Duration::from_millis(100));
        }
    }

    /// Kills the broker and starts it again.
    pub fn restart(&self) {
        self.stop();
        self.resume();
    }

    /// `HOST:PORT` for plain connections.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// `HOST:PORT` for SASL over TLS.
    pub fn secure_address(&self) -> String {
        format!("127.0.0.1:{}", self.secure_port)
    }

    /// The self-signed certificate of [`Broker::secure_address`].
    pub fn certificate(&self) -> PathBuf {
        self.keeper.folder.join("certificate.pem")
    }

    /// The settings that a client of this broker starts from.
    pub fn client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.address()).set("reconnect.backoff.max.ms", "500");
        config
    }

    /// Creates a topic whose name starts with `name` and is unlike any other's.
    pub fn create_topic(&self, name: &str, partitions: i32) -> Topic<'_> {
        self.create_topic_with(name, partitions, &[])
    }

    /// Like [`Broker::create_topic`], with `settings` such as `max.message.bytes`.
    pub fn create_topic_with(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) -> Topic<'_> {
        static CREATED: AtomicUsize = AtomicUsize::new(0);
        let topic = self.topic(&format!("{name}-{}", CREATED.fetch_add(1, Ordering::Relaxed)));
        let request = NewTopic::new(&topic.name, partitions, TopicReplication::Fixed(1));
        let request = settings.iter().fold(request, |request, (name, value)| request.set(name, value));
        block_on(self.admin().create_topics([&request], &AdminOptions::new())).unwrap().remove(0).unwrap();
        topic.await_partitions(partitions);
        topic
    }

    /// The topic of exactly this name, which need not exist.
    pub fn topic(&self, name: &str) -> Topic<'_> {
        Topic { broker: self, name: name.to_owned() }
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client_config().create().unwrap()
    }
}

/// A topic of a [`Broker`].
pub struct Topic<'a> {
    broker: &'a Broker,
    name: String,
}

impl Topic<'_> {
    /// The topic's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `kafka://HOST:PORT/TOPIC`.
    pub fn url(&self) -> String {
        format!("kafka://{}/{}", self.broker.address(), self.name)
    }

    /// Appends `values`, without keys, to one partition.
    pub fn produce(&self, partition: i32, values: impl IntoIterator<Item = impl AsRef<str>>) {
        let producer = self.producer(None);
        for value in values {
            producer.send(partition, None, Some(value.as_ref()));
        }
        producer.flush();
    }

    /// A producer for this topic. With a transactional id, it is in an open transaction.
    pub fn producer(&self, transactional_id: Option<&str>) -> TopicProducer {
        let mut config = self.broker.client_config();
        config.set("enable.idempotence", "true");
        if let Some(id) = transactional_id {
            // Long enough that no test passes because an abandoned transaction timed out.
            config.set("transactional.id", id).set("transaction.timeout.ms", "900000");
        }
        let producer: BaseProducer = config.create().unwrap();
        producer.client().fetch_metadata(Some(&self.name), PATIENCE).unwrap();
        if transactional_id.is_some() {
            producer.init_transactions(PATIENCE).unwrap();
            producer.begin_transaction().unwrap();
        }
        TopicProducer { producer, topic: self.name.clone() }
    }

    /// A `read_committed` reader at the topic's beginning.
    pub fn reader(&self) -> TopicReader {
        let consumer = self.consumer("flott-tests");
        let unread = self.partitions(&consumer);
        let mut assignment = TopicPartitionList::new();
        for &partition in &unread {
            assignment.add_partition_offset(&self.name, partition, Offset::Beginning).unwrap();
        }
        consumer.assign(&assignment).unwrap();
        TopicReader { consumer, unread }
    }

    /// Everything that a `read_committed` reader sees now, in each partition's order.
    pub fn messages(&self) -> Vec<Message> {
        let (mut reader, mut messages, deadline) = (self.reader(), Vec::new(), Instant::now() + PATIENCE);
        while !reader.unread.is_empty() {
            assert!(Instant::now() < deadline, "cannot read {} to its end", self.name);
            messages.extend(reader.poll());
        }
        messages
    }

    /// The values of [`Topic::messages`].
    pub fn values(&self) -> Vec<String> {
        self.messages().into_iter().map(|message| message.value).collect()
    }

    /// Waits until at least `count` values are committed, and gives all that are.
    pub fn await_values(&self, count: usize) -> Vec<String> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let values = self.values();
            if values.len() >= count {
                return values;
            }
            assert!(Instant::now() < deadline, "{} has {} of {count} messages", self.name, values.len());
            thread::sleep(Duration::from_millis(100));
        }
    }

    /// What `group` has committed for each partition.
    pub fn committed_offsets(&self, group: &str) -> Vec<Option<i64>> {
        let consumer = self.consumer(group);
        let mut partitions = TopicPartitionList::new();
        for partition in self.partitions(&consumer) {
            partitions.add_partition(&self.name, partition);
        }
        let committed = consumer.committed_offsets(partitions, PATIENCE).unwrap();
        committed.elements().iter().map(|found| found.offset().to_raw().filter(|&raw| raw >= 0)).collect()
    }

    /// Grows the topic to `partitions` partitions.
    pub fn grow_to(&self, partitions: i32) {
        let request = NewPartitions::new(&self.name, partitions as usize);
        let admin = self.broker.admin();
        block_on(admin.create_partitions([&request], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_partitions(partitions);
    }

    /// Deletes the topic.
    pub fn delete(&self) {
        let admin = self.broker.admin();
        block_on(admin.delete_topics(&[&self.name], &AdminOptions::new())).unwrap().remove(0).unwrap();
        let client = self.consumer("deleting");
        crate::dataflow::eventually("the topic to be gone", || self.partitions(&client).is_empty());
    }

    /// Deletes the records before `offset`, as retention does.
    pub fn delete_before(&self, partition: i32, offset: i64) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&self.name, partition, Offset::Offset(offset)).unwrap();
        let admin = self.broker.admin();
        let deleted = block_on(admin.delete_records(&offsets, &AdminOptions::new())).unwrap();
        deleted.elements()[0].error().unwrap();
    }

    fn consumer(&self, group: &str) -> BaseConsumer {
        let mut config = self.broker.client_config();
        config.set("group.id", group).set("enable.auto.commit", "false").set("fetch.wait.max.ms", "20");
        config.set("isolation.level", "read_committed").set("enable.partition.eof", "true");
        config.create().unwrap()
    }

    fn partitions(&self, consumer: &BaseConsumer) -> Vec<i32> {
        let metadata = consumer.fetch_metadata(Some(&self.name), PATIENCE).unwrap();
        (0..metadata.topics()[0].partitions().len() as i32).collect()
    }

    /// The broker learns of a partition a moment after its controller has confirmed it.
    fn await_partitions(&self, partitions: i32) {
        let client: BaseConsumer = self.broker.client_config().create().unwrap();
        let deadline = Instant::now() + PATIENCE;
        while self.partitions(&client).len() < partitions as usize
            || (0..partitions)
                .any(|partition| client.fetch_watermarks(&self.name, partition, PATIENCE).is_err())
        {
            assert!(Instant::now() < deadline, "{} did not get its partitions", self.name);
            thread::sleep(Duration::from_millis(20));
        }
    }
}

/// Reads one [`Topic`].
pub struct TopicReader {
    consumer: BaseConsumer,
    /// The partitions whose end has not been seen yet.
    unread: Vec<i32>,
}

impl TopicReader {
    /// The next message, if one comes soon.
    pub fn poll(&mut self) -> Option<Message> {
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        match self.consumer.poll(Duration::from_millis(100))? {
            Ok(message) => {
                let (key, value) = (message.key().map(text), message.payload().map(text).unwrap_or_default());
                return Some(Message { partition: message.partition(), key, value });
            }
            Err(KafkaError::PartitionEOF(done)) => self.unread.retain(|&partition| partition != done),
            // The client gets over connection errors by itself.
            Err(_) => {}
        }
        None
    }
}

/// Writes to one [`Topic`]. Dropping it leaves an open transaction open, as a crash would.
pub struct TopicProducer {
    producer: BaseProducer,
    topic: String,
}

impl TopicProducer {
    /// Queues a message; without a value it is a tombstone.
    pub fn send(&self, partition: i32, key: Option<&str>, value: Option<&str>) {
        self.send_record(BaseRecord {
            key,
            payload: value,
            ..BaseRecord::to(&self.topic).partition(partition)
        });
    }

    /// Queues a message with its own timestamp, in epoch milliseconds.
    pub fn send_at(&self, partition: i32, timestamp: i64, value: &str) {
        self.send_record(
            BaseRecord::to(&self.topic).partition(partition).timestamp(timestamp).payload(value),
        );
    }

    fn send_record(&self, record: BaseRecord<str, str>) {
        if self.producer.in_flight_count() >= 50_000 {
            self.flush();
        }
        self.producer.send(record).map_err(|(error, _)| error).unwrap();
    }

    /// Waits until the broker has everything that was queued.
    pub fn flush(&self) {
        self.producer.flush(PATIENCE).unwrap();
    }

    /// Commits the transaction.
    pub fn commit(self) {
        self.producer.commit_transaction(PATIENCE).unwrap();
    }

    /// Aborts the transaction, once its messages are in the log.
    pub fn abort(self) {
        self.flush();
        self.producer.abort_transaction(PATIENCE).unwrap();
    }
}

fn class_path() -> PathBuf {
    let jars = cache().join("kafka");
    assert!(jars.is_dir(), "the Kafka broker is not installed: run tests/install/kafka");
    jars.join("*")
}

fn succeed(command: &mut Command) {
    let output =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; run tests/install/kafka"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}
