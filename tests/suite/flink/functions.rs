//! The twins of Functions.java.

use flott::{
    AggregatingState, BroadcastState, KeyedBroadcastContext, KeyedBroadcastProcessFunction, KeyedContext,
    KeyedProcessFunction, ListState, MapState, ReducingState, Setup, ValueState,
};

use super::*;

#[test]
fn rolling_reduce() {
    agrees("reduce", HASTY, |events| {
        events.key_by(Event::key).reduce(Event::plus).map(|event| event.to_string())
    });
}

#[test]
fn timers() {
    agrees("timers", HASTY, |events| {
        events.key_by(Event::key).process(|setup| Silence { deadline: setup.value_state("deadline") })
    });
}

#[test]
fn every_kind_of_state() {
    agrees("states", HASTY, |events| events.key_by(Event::key).process(EveryState::new));
}

#[test]
fn broadcast_state() {
    agrees("broadcast", PATIENT, |events| {
        let limits = events.clone().filter(|event| event.id.is_multiple_of(25)).broadcast();
        let connected = events.key_by(Event::key).connect(limits).aligned();
        connected.process(|setup| OverLimit { limit: setup.broadcast_state("limit") })
    });
}

struct Silence {
    deadline: ValueState<Time>,
}

impl KeyedProcessFunction<String, Event> for Silence {
    type Out = String;

    fn process_element(
        &mut self,
        event: Event,
        context: &mut KeyedContext<String>,
        out: &mut Collector<String>,
    ) -> Result {
        if event.time <= context.current_watermark() {
            out.collect(format!("late {} at {}", event.id, context.current_watermark()));
            return Ok(());
        }
        if let Some(&deadline) = self.deadline.value(context) {
            context.delete_event_time_timer(deadline);
        }
        self.deadline.update(context, event.time + 30);
        context.register_event_time_timer(event.time + 30);
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Time,
        context: &mut KeyedContext<String>,
        out: &mut Collector<String>,
    ) -> Result {
        out.collect(format!("{} is silent", context.current_key()));
        self.deadline.clear(context);
        Ok(())
    }
}

struct EveryState {
    last: ValueState<u32>,
    ids: ListState<u32>,
    sizes: MapState<i64, u32>,
    largest: ReducingState<i64>,
    total: AggregatingState<Event, Total>,
}

impl EveryState {
    fn new(setup: &mut Setup) -> Self {
        Self {
            last: setup.value_state("last"),
            ids: setup.list_state("ids"),
            sizes: setup.map_state("sizes"),
            largest: setup.reducing_state("largest", i64::max),
            total: setup.aggregating_state("total", Total),
        }
    }
}

impl KeyedProcessFunction<String, Event> for EveryState {
    type Out = String;

    fn process_element(
        &mut self,
        event: Event,
        context: &mut KeyedContext<String>,
        _: &mut Collector<String>,
    ) -> Result {
        self.last.update(context, event.id);
        self.ids.add(context, event.id);
        *self.sizes.get_or_default(context, event.amount / 40) += 1;
        self.largest.add(context, event.amount);
        context.register_event_time_timer(event.time.div_euclid(100) * 100 + 99);
        self.total.add(context, event);
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Time,
        context: &mut KeyedContext<String>,
        out: &mut Collector<String>,
    ) -> Result {
        let sizes: Vec<_> = self.sizes.iter(context).map(|(size, count)| format!("{size}={count}")).collect();
        out.collect(format!(
            "{} {} {:?} {{{}}} {} {}",
            context.current_key(),
            self.last.value(context).unwrap(),
            self.ids.get(context).collect::<Vec<_>>(),
            sizes.join(", "),
            self.largest.get(context).map_or("null".to_owned(), i64::to_string),
            self.total.get(context).unwrap(),
        ));
        self.ids.clear(context);
        self.sizes.remove(context, &0);
        self.largest.clear(context);
        Ok(())
    }
}

struct OverLimit {
    limit: BroadcastState<(), i64>,
}

impl KeyedBroadcastProcessFunction<String, Event, Event> for OverLimit {
    type Out = String;

    fn process_broadcast_element(
        &mut self,
        limit: Event,
        context: &mut KeyedBroadcastContext<String>,
        _: &mut Collector<String>,
    ) -> Result {
        self.limit.write(context).insert((), limit.amount);
        Ok(())
    }

    fn process_element(
        &mut self,
        event: Event,
        context: &mut KeyedContext<String>,
        out: &mut Collector<String>,
    ) -> Result {
        if let Some(limit) = self.limit.read(context).get(&()).filter(|limit| event.amount > **limit) {
            out.collect(format!("{} is over {limit}", event.id));
        }
        Ok(())
    }
}
