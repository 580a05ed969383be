//! The pact that gives each record to one worker.

use std::mem;
use std::rc::Rc;

use serde::Serialize;
use timely::communication::{Pull, Push};
use timely::dataflow::channels::pact::ParallelizationContract;
use timely::dataflow::channels::{Message, Stamp};
use timely::logging::TimelyLogger;
use timely::worker::Worker;

use super::{Failure, Parcel};
use crate::{Data, KeyEncoder, KeyGroups, Result, Tick};

/// Moves a batch's records into one batch per worker.
type Deal<T> = Box<dyn FnMut(Vec<T>, &mut [Vec<T>]) -> Result>;

/// A pact that gives each record to one worker. What one worker sends to another stays in order.
pub struct Exchange<T> {
    deal: Deal<T>,
}

impl<T: Data> Exchange<T> {
    /// Sends each record to the worker that owns the group of its key.
    pub fn by_key<K: Serialize>(groups: KeyGroups, mut key: impl FnMut(&T) -> K + 'static) -> Self {
        let mut encoder = KeyEncoder::default();
        Self::by_hash(groups, move |record| encoder.stable_hash(&key(record)))
    }

    /// Like [`Exchange::by_key`], given each key's [stable hash](crate::Key::stable_hash).
    pub fn by_hash(groups: KeyGroups, mut hash: impl FnMut(&T) -> Result<u64> + 'static) -> Self {
        // A table, because a division for each record shows in profiles.
        let mut owners = Vec::new();
        Self::new(move |batch, hands| {
            if owners.is_empty() {
                owners.extend((0..groups.count()).map(|group| groups.owner(group, hands.len()) as u16));
            }
            let share = batch.len() / hands.len();
            hands.iter_mut().for_each(|hand| hand.reserve(share + share / 8));
            for record in batch {
                let owner = owners[usize::from(groups.group_of(hash(&record)?))];
                hands[usize::from(owner)].push(record);
            }
            Ok(())
        })
    }

    /// Cuts each batch into equal runs, one for each worker.
    pub fn rebalance() -> Self {
        let mut next = 0;
        Self::new(move |batch, hands| {
            let share = batch.len().div_ceil(hands.len());
            let mut records = batch.into_iter();
            while records.len() > 0 {
                hands[next].extend(records.by_ref().take(share));
                next = (next + 1) % hands.len();
            }
            Ok(())
        })
    }

    /// Sends everything to worker 0.
    pub fn to_first() -> Self {
        Self::new(|batch, hands| {
            hands[0] = batch;
            Ok(())
        })
    }

    fn new(deal: impl FnMut(Vec<T>, &mut [Vec<T>]) -> Result + 'static) -> Self {
        Self { deal: Box::new(deal) }
    }
}

impl<T: Data> ParallelizationContract<Tick, Vec<T>> for Exchange<T> {
    type Pusher = Box<dyn Push<Message<Tick, Vec<T>>>>;
    type Puller = Box<dyn Pull<Message<Tick, Vec<T>>>>;

    fn connect(
        self,
        worker: &Worker,
        identifier: usize,
        address: Rc<[usize]>,
        _: Option<TimelyLogger>,
    ) -> (Self::Pusher, Self::Puller) {
        if worker.peers() == 1 {
            let (pusher, puller) = worker.pipeline(identifier, address);
            return (Box::new(pusher), Box::new(puller));
        }
        let (outboxes, inbox) = worker.allocate::<Parcel>(identifier, address);
        let failure = Failure::of(worker);
        let hands = vec![Vec::new(); outboxes.len()];
        let dealer =
            Dealer { deal: self.deal, hands, outboxes, sender: worker.index(), failure: failure.clone() };
        (Box::new(dealer), Box::new(Opener { inbox, current: None, failure }))
    }
}

struct Dealer<T> {
    deal: Deal<T>,
    hands: Vec<Vec<T>>,
    outboxes: Vec<Box<dyn Push<Parcel>>>,
    sender: usize,
    failure: Failure,
}

impl<T: Data> Push<Message<Tick, Vec<T>>> for Dealer<T> {
    fn push(&mut self, message: &mut Option<Message<Tick, Vec<T>>>) {
        let Some(Message { stamp, data, .. }) = message.take() else {
            return self.outboxes.iter_mut().for_each(Push::done);
        };
        self.failure.check((self.deal)(data, &mut self.hands));
        for (hand, outbox) in self.hands.iter_mut().zip(&mut self.outboxes) {
            if !hand.is_empty() {
                outbox.send(Parcel::new(*stamp.expect_singleton(), self.sender, mem::take(hand)));
            }
        }
    }
}

struct Opener<T> {
    inbox: Box<dyn Pull<Parcel>>,
    current: Option<Message<Tick, Vec<T>>>,
    failure: Failure,
}

impl<T: Data> Pull<Message<Tick, Vec<T>>> for Opener<T> {
    fn pull(&mut self) -> &mut Option<Message<Tick, Vec<T>>> {
        self.current = self.inbox.recv().and_then(|parcel| {
            let stamp = Stamp::from_elem(parcel.tick);
            Some(Message::new(stamp, self.failure.check(parcel.open())?))
        });
        &mut self.current
    }
}
