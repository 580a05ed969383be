//! The pact that gives every record to every worker.
//!
//! Timely counts a batch once where it is produced and once wherever it is consumed, and the counts must
//! cancel. So a batch is produced with a count of one per worker, and each worker consumes a count of one.
//! A consumer that took such a batch through any other pact would let frontiers pass records that are still
//! on their way. That is why [`Broadcast`] never gives its stream away.

use std::marker::PhantomData;
use std::mem;
use std::rc::Rc;

use timely::Accountable;
use timely::communication::{Pull, Push};
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::{ParallelizationContract, Pipeline};
use timely::dataflow::channels::{Message, Stamp};
use timely::dataflow::operators::InputCapability;
use timely::dataflow::operators::generic::InputHandleCore;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::logging::TimelyLogger;
use timely::progress::operate::FrontierInterest;
use timely::worker::Worker;

use super::{Failure, Parcel};
use crate::{Data, Tick};

/// A stream of which every worker gets all. A batch is shared by the threads of a process, and encoded once
/// for all other processes.
pub struct Broadcast<'s, T> {
    stream: Stream<'s, Tick, Copies>,
    records: PhantomData<T>,
}

impl<T> Clone for Broadcast<'_, T> {
    fn clone(&self) -> Self {
        Self { stream: self.stream.clone(), records: PhantomData }
    }
}

impl<'s, T: Data> Broadcast<'s, T> {
    /// Broadcasts `stream`.
    pub fn new(stream: Stream<'s, Tick, Vec<T>>) -> Self {
        let scope = stream.scope();
        let (sender, count) = (scope.index(), scope.peers() as i64);
        let mut builder = OperatorBuilder::new("Broadcast".to_owned(), scope);
        let mut input = builder.new_input(stream, Pipeline);
        builder.set_notify_for(0, FrontierInterest::Never);
        let (mut output, stream) = builder.new_output();
        builder.build(move |_| {
            move |_| {
                let mut output = output.activate();
                input.for_each(|capability, batch| {
                    let parcel =
                        Parcel::new(*capability.stamp().expect_singleton(), sender, mem::take(batch));
                    output
                        .give(&capability, &mut Copies { parcel: Some(parcel.compressed_if_large()), count });
                });
            }
        });
        Self { stream, records: PhantomData }
    }

    /// Makes this an input of the operator that `builder` builds.
    pub fn connect_to(self, builder: &mut OperatorBuilder<'s, Tick>) -> BroadcastInput<T> {
        let failure = Failure::of(self.stream.scope().worker());
        BroadcastInput { handle: builder.new_input(self.stream, ToAll), failure, records: PhantomData }
    }
}

/// An operator's end of a [`Broadcast`].
pub struct BroadcastInput<T> {
    handle: InputHandleCore<Tick, Copies, Receiver>,
    failure: Failure,
    records: PhantomData<T>,
}

impl<T: Data> BroadcastInput<T> {
    /// Calls `logic` with each batch that has arrived, and the worker that sent it. One sender's batches come
    /// in order; to see the same order on all workers, sort a tick's batches by sender.
    pub fn for_each(&mut self, mut logic: impl FnMut(InputCapability<Tick>, usize, Vec<T>)) {
        let failure = self.failure.clone();
        self.for_each_parcel(|capability, parcel| {
            let sender = parcel.sender;
            if let Some(batch) = failure.check(parcel.open()) {
                logic(capability, sender, batch);
            }
        });
    }

    /// Like [`BroadcastInput::for_each`], leaving it to `logic` whether a batch is worth opening.
    pub(crate) fn for_each_parcel(&mut self, mut logic: impl FnMut(InputCapability<Tick>, Parcel)) {
        self.handle.for_each(|capability, copies| {
            if let Some(parcel) = copies.parcel.take() {
                logic(capability, parcel);
            }
        });
    }
}

#[derive(Clone, Default)]
struct Copies {
    parcel: Option<Parcel>,
    count: i64,
}

impl Accountable for Copies {
    fn record_count(&self) -> i64 {
        self.count
    }
}

struct ToAll;

impl ParallelizationContract<Tick, Copies> for ToAll {
    type Pusher = Sender;
    type Puller = Receiver;

    fn connect(
        self,
        worker: &Worker,
        identifier: usize,
        address: Rc<[usize]>,
        _: Option<TimelyLogger>,
    ) -> (Sender, Receiver) {
        let (outbox, inbox) = worker.broadcast::<Parcel>(identifier, address);
        (Sender { outbox }, Receiver { inbox, current: None })
    }
}

struct Sender {
    outbox: Box<dyn Push<Parcel>>,
}

impl Push<Message<Tick, Copies>> for Sender {
    fn push(&mut self, message: &mut Option<Message<Tick, Copies>>) {
        self.outbox.push(&mut message.take().and_then(|message| message.data.parcel));
    }
}

struct Receiver {
    inbox: Box<dyn Pull<Parcel>>,
    current: Option<Message<Tick, Copies>>,
}

impl Pull<Message<Tick, Copies>> for Receiver {
    fn pull(&mut self) -> &mut Option<Message<Tick, Copies>> {
        let one_copy = |parcel: Parcel| {
            Message::new(Stamp::from_elem(parcel.tick), Copies { parcel: Some(parcel), count: 1 })
        };
        self.current = self.inbox.recv().map(one_copy);
        &mut self.current
    }
}
