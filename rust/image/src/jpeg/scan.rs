//! A scan: one pass over the blocks of some components.

use std::rc::Rc;

use super::bits::{Bits, PADDING, unstuff};
use super::coefficients::Coefficients;
use super::entropy::{self, Band};
use super::frame::{Coding, Frame};
use super::huffman::Table;
use super::markers::{self, corrupt};
use super::tables::{Class, Tables};
use crate::dct::Block;
use crate::error::Result;
use crate::scratch::Scratch;
use crate::simd::Simd;

/// A component's part in a scan.
pub(super) struct Member {
    pub component: usize,
    /// The numbers of its DC and AC tables.
    tables: [u8; 2],
}

pub(super) struct Scan<'a> {
    pub frame: &'a Frame,
    pub tables: &'a Tables,
    pub members: Vec<Member>,
    pub band: Band,
    pub refines: bool,
}

/// One block of a unit: it is number `start + row * steps[0] + column * steps[1]`.
pub(super) struct Slot<T> {
    pub member: usize,
    tables: T,
    pub start: usize,
    pub steps: [usize; 2],
}

/// What a block carries over from the ones before it, until the next restart marker.
#[derive(Default)]
pub(super) struct History {
    pub last_dc: [i16; 4],
    pub idle_blocks: u32,
}

/// Is given each row of units as soon as it is read, and leaves its blocks zero for the next.
pub(super) type RowSink<'a> = &'a mut dyn FnMut(usize, &mut [Block]);

/// Where a scan reads from and writes to.
pub(super) struct Pass<'a, 'b> {
    pub simd: Simd,
    pub input: &'a mut &'b [u8],
    pub coefficients: &'a mut Coefficients,
    /// With a sink, `coefficients` has room for a single row of units.
    pub sink: Option<RowSink<'a>>,
}

impl<'a> Scan<'a> {
    pub fn parse(frame: &'a Frame, tables: &'a Tables, header: &[u8]) -> Result<Self> {
        let invalid = || corrupt("a scan header is invalid");
        let [count @ 1..=4, ref names @ .., first, last, bits] = *header else { return Err(invalid()) };
        let mut members: Vec<Member> = Vec::with_capacity(4);
        for &[id, tables] in names.as_chunks().0 {
            // Some encoders give every component the same id.
            let is_free = |index: &usize| members.iter().all(|member| member.component != *index);
            let component = (0..frame.components.len()).filter(is_free).find(|&i| frame.components[i].id == id);
            members.push(Member { component: component.ok_or_else(invalid)?, tables: [tables >> 4, tables & 15] });
        }
        let band = Band { first: first.into(), last: last.into(), shift: (bits & 15).into() };
        let is_band = band.shift <= 13 && if first == 0 { last == 0 } else { first <= last && last < 64 && count == 1 };
        if names.len() != 2 * usize::from(count) || frame.coding == Coding::Progressive && !is_band {
            return Err(invalid());
        }
        Ok(Self { frame, tables, members, band, refines: bits >> 4 != 0 })
    }

    /// Whether this scan gives its components a picture, however rough.
    pub fn is_foundation(&self) -> bool {
        self.frame.coding == Coding::Sequential || self.band.first == 0 && !self.refines
    }

    /// The table of each member.
    pub fn huffman(&self, class: Class) -> Result<Vec<Rc<Table>>> {
        self.members.iter().map(|member| self.tables.huffman(class, member.tables[class as usize])).collect()
    }

    pub fn read(&self, pass: Pass) -> Result<()> {
        let tables = |class| self.huffman(class);
        let band = self.band;
        match (self.frame.coding, band.first, self.refines) {
            (Coding::Sequential, ..) => {
                let (dc, ac) = (tables(Class::Dc)?, tables(Class::Ac)?);
                self.walk(
                    pass,
                    |member| (&*dc[member], &*ac[member], ac[member].pairs()),
                    #[inline(always)]
                    |bits, history, member, (dc, ac, pairs), block| {
                        block[0] = entropy::dc(bits, dc, &mut history.last_dc[member])?;
                        entropy::sequential_ac(bits, ac, pairs, block)
                    },
                )
            }
            (_, 0, false) => {
                let dc = tables(Class::Dc)?;
                self.walk(
                    pass,
                    |member| &*dc[member],
                    |bits, history, member, dc, block| {
                        block[0] = entropy::dc(bits, dc, &mut history.last_dc[member])? << band.shift;
                        Some(())
                    },
                )
            }
            (_, 0, true) => self.walk(
                pass,
                |_| (),
                |bits, _, _, (), block| {
                    bits.refill();
                    block[0] |= (bits.take(1) as i16) << band.shift;
                    Some(())
                },
            ),
            (_, _, refines) => {
                let ac = &*tables(Class::Ac)?[0];
                self.walk(
                    pass,
                    |_| ac,
                    #[inline(always)]
                    |bits, history, _, ac, block| match refines {
                        false => entropy::first_ac(bits, ac, band, &mut history.idle_blocks, block),
                        true => entropy::refine_ac(bits, ac, band, &mut history.idle_blocks, block),
                    },
                )
            }
        }
    }

    /// The rows and columns of units, and the blocks of each. In a scan of one component, a unit is a block.
    pub fn layout<T>(&self, pass: &Pass, tables_of: impl Fn(usize) -> T) -> ([usize; 2], Vec<Slot<T>>) {
        let mut slots = Vec::with_capacity(6);
        for (member, &Member { component, .. }) in self.members.iter().enumerate() {
            let grid = pass.coefficients.grids[component];
            let [rows, columns] =
                if self.members.len() == 1 { [1, 1] } else { self.frame.components[component].sampling };
            let steps = [if pass.sink.is_some() { 0 } else { rows * grid.stride }, columns];
            for y in 0..rows {
                slots.extend((0..columns).map(|x| Slot {
                    member,
                    tables: tables_of(member),
                    start: grid.start + y * grid.stride + x,
                    steps,
                }));
            }
        }
        match &self.members[..] {
            [only] => (self.frame.blocks(only.component), slots),
            _ => (self.frame.units, slots),
        }
    }

    /// Calls `read_block` on each block in the file's order, with its member's tables, and follows the restart markers.
    fn walk<T: Copy>(
        &self,
        pass: Pass,
        tables_of: impl Fn(usize) -> T,
        read_block: impl Fn(&mut Bits, &mut History, usize, T, &mut Block) -> Option<()>,
    ) -> Result<()> {
        let ([rows, columns], slots) = self.layout(&pass, tables_of);
        let Pass { simd, input, coefficients, mut sink } = pass;
        let blocks = coefficients.blocks();
        let interval = if self.tables.restart_interval == 0 { rows * columns } else { self.tables.restart_interval };
        let mut buffer = Scratch::new(input.len() + PADDING)?;
        for (number, first) in (0..rows * columns).step_by(interval).enumerate() {
            if number > 0 {
                markers::pass_restart(input, number - 1)?;
            }
            let mut bits = unstuff(input, &mut buffer);
            let mut history = History::default();
            let end = (first + interval).min(rows * columns);
            for row in first / columns..end.div_ceil(columns) {
                let span = first.saturating_sub(row * columns)..columns.min(end - row * columns);
                let ends_row = span.end == columns;
                let outcome = simd.vectorize(
                    #[inline(always)]
                    || {
                        // A copy can live in registers.
                        let mut local = bits;
                        for column in span {
                            for slot in &slots {
                                let block = &mut blocks[slot.start + row * slot.steps[0] + column * slot.steps[1]];
                                read_block(&mut local, &mut history, slot.member % 4, slot.tables, block)?;
                            }
                        }
                        bits = local;
                        Some(())
                    },
                );
                if outcome.is_none() || bits.overran() {
                    return Err(match (input.len(), outcome) {
                        (0 | 1, _) => markers::cut_short(),
                        (_, None) => corrupt("its compressed data is invalid"),
                        (_, Some(())) => corrupt("its data ends before its last pixel"),
                    });
                }
                if let Some(sink) = sink.as_mut().filter(|_| ends_row) {
                    sink(row, blocks);
                }
            }
        }
        Ok(())
    }
}
