//! The twins of Joins.java.

use flott::{JoinContext, KeyedStream, SlidingEventTimeWindows, TumblingEventTimeWindows};

use super::*;

fn sides(events: DataStream<'_, Event>) -> [KeyedStream<'_, String, Event>; 2] {
    [0, 1].map(|rest| events.clone().filter(move |event| event.id % 2 == rest).key_by(Event::key))
}

fn show_pair(left: &Event, right: &Event, context: &JoinContext, out: &mut Collector<String>) -> Result {
    let distance = context.right_timestamp().unwrap() - context.left_timestamp().unwrap();
    out.collect(format!("{} {} {distance}", left.id, right.id));
    Ok(())
}

#[test]
fn interval_joins() {
    agrees("interval_join", PATIENT, |events| {
        let [lefts, rights] = sides(events);
        lefts.interval_join(rights).between(-10, 25).process(show_pair)
    });
    agrees("interval_join_exclusive", PATIENT, |events| {
        let [lefts, rights] = sides(events);
        lefts
            .interval_join(rights)
            .between(-40, -5)
            .lower_bound_exclusive()
            .upper_bound_exclusive()
            .process(show_pair)
    });
}

#[test]
fn window_joins() {
    agrees("window_join", PATIENT, |events| {
        let [lefts, rights] = sides(events);
        let windows = lefts.join(rights).window(SlidingEventTimeWindows::of(ms(30), ms(20)));
        windows.apply(|left, right| format!("{} {}", left.id, right.id))
    });
    agrees("co_group", PATIENT, |events| {
        let [lefts, rights] = sides(events);
        lefts.join(rights).window(TumblingEventTimeWindows::of(ms(50))).co_group(|_, lefts, rights, out| {
            out.collect(format!("{:?} {:?}", ids(&lefts), ids(&rights)));
            Ok(())
        })
    });
}
