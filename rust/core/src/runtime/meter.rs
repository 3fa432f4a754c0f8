//! Counts what a stage has given, and the time that its work took.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::process::lock;

/// It outlives its stage, so each pass of a `repeat` and each input of an `interleave` adds to the same one.
#[derive(Default)]
pub struct Meter {
    /// The kind of stage, and the address of the first node that it has served.
    pub owner: OnceLock<(&'static str, usize)>,
    elements: AtomicU64,
    bytes: AtomicU64,
    nanoseconds: AtomicU64,
    inputs: Mutex<Vec<Arc<Meter>>>,
}

pub struct Reading {
    pub kind: &'static str,
    pub node: usize,
    /// The number of the reading of the stage that it feeds.
    pub feeds: Option<usize>,
    pub elements: u64,
    pub bytes: u64,
    pub busy: Duration,
}

impl Meter {
    pub fn input(&self, number: usize) -> Arc<Self> {
        let mut inputs = lock(&self.inputs);
        let count = inputs.len().max(number + 1);
        inputs.resize_with(count, Arc::default);
        Arc::clone(&inputs[number])
    }

    #[inline]
    pub fn count(&self, elements: usize, bytes: usize) {
        self.elements.fetch_add(elements as u64, Relaxed);
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }

    #[inline]
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        self.spend(start.elapsed());
        result
    }

    #[inline]
    pub fn spend(&self, time: Duration) {
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub fn busy(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }

    /// This meter and those below it, each before its inputs, and the last input first.
    pub fn readings(self: &Arc<Self>) -> Vec<Reading> {
        let (mut readings, mut waiting) = (Vec::new(), vec![(Arc::clone(self), None)]);
        while let Some((meter, feeds)) = waiting.pop() {
            let Some(&(kind, node)) = meter.owner.get() else { continue };
            waiting.extend(lock(&meter.inputs).iter().map(|input| (Arc::clone(input), Some(readings.len()))));
            let (elements, bytes) = (meter.elements.load(Relaxed), meter.bytes.load(Relaxed));
            readings.push(Reading { kind, node, feeds, elements, bytes, busy: meter.busy() });
        }
        readings
    }
}
