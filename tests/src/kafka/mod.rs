//! A real Apache Kafka broker on loopback.

mod topic;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rdkafka::ClientConfig;
use rdkafka::admin::AdminClient;
use rdkafka::client::DefaultClientContext;

pub use self::topic::{Message, Topic, TopicProducer, TopicReader};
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
        topic.create(partitions, settings);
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
