//! The throughput of sliding windows.

use crate::Outcome;
use crate::input::{ORDERS, Scale, Shape};
use crate::job::Job;
use crate::race::Course;
use crate::report::Report;

pub(super) fn plain(scale: Scale, report: &mut Report) -> Outcome {
    race(scale, report, "Sliding windows", "SlidingWindows")
}

pub(super) fn against_panes(scale: Scale, report: &mut Report) -> Outcome {
    race(scale, report, "The same, with Flink's panes made by hand", "SlidingWindows --panes")
}

fn race(scale: Scale, report: &mut Report, name: &str, flink: &str) -> Outcome {
    let course = Course::of_files(Shape::Plain, scale.orders(ORDERS))?;
    course.race(report, &[(name, Job::api("sliding-windows"))], &Job::flink(flink))
}
