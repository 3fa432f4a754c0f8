//! What a set of records holds, key by key: the evidence from which a spec is inferred.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::message::{Feature, Message};
use super::values::Kind;
use crate::Result;
use crate::padded::Padded;

#[derive(Default)]
pub struct Survey {
    records: u64,
    keys: BTreeMap<(bool, Vec<u8>), Tally>,
}

#[derive(Clone, Default, Serialize)]
struct Tally {
    /// Records that have the key. A feature with no kind does not count.
    present: u64,
    kinds: BTreeSet<&'static str>,
    /// The fewest and the most values in a feature, or in a step.
    lengths: Option<(usize, usize)>,
}

impl Tally {
    fn add(&mut self, features: &[Feature]) {
        self.present += 1;
        for (kind, count) in features.iter().map(Feature::kind_and_count) {
            self.kinds.extend((kind != Kind::Unset).then(|| kind.name()));
            self.lengths = Some(self.lengths.map_or((count, count), |(min, max)| (min.min(count), max.max(count))));
        }
    }
}

impl Survey {
    pub fn add(&mut self, record: Padded<'_>) -> Result<()> {
        let message = Message::decode_example(record)?;
        self.records += 1;
        for (key, feature) in message.features.into_iter().filter(|(_, feature)| *feature != Feature::Unset) {
            self.keys.entry((false, key)).or_default().add(&[feature]);
        }
        for (key, steps) in message.lists {
            self.keys.entry((true, key)).or_default().add(&steps);
        }
        Ok(())
    }

    /// `[records, [[[is a feature list, key], tally], ...]]`
    pub fn to_json(&self) -> String {
        serde_json::json!((self.records, self.keys.iter().collect::<Vec<_>>())).to_string()
    }
}
