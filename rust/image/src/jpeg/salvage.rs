//! Reads a damaged scan to its end, and makes of each fault what libjpeg does. Speed does not matter here.

use super::bits::{Bits, PADDING, unstuff};
use super::entropy::Band;
use super::frame::Coding;
use super::huffman::Table;
use super::markers;
use super::scan::{History, Pass, Scan};
use super::tables::Class;
use crate::dct::Block;
use crate::error::Result;
use crate::scratch::Scratch;

/// Gives the number of rows of units that were whole before the data first ran out. Blocks with no data are left alone.
pub(super) fn read(scan: &Scan, pass: Pass) -> Result<usize> {
    let ([rows, columns], slots) = scan.layout(&pass, |_| ());
    let is_sequential = scan.frame.coding == Coding::Sequential;
    let (has_dc, has_ac) = (is_sequential || scan.band.first == 0, is_sequential || scan.band.first > 0);
    let (band, refines) =
        if is_sequential { (Band { first: 1, last: 63, shift: 0 }, false) } else { (scan.band, scan.refines) };
    let tables = |class, is_used| if is_used { scan.huffman(class) } else { Ok(Vec::new()) };
    let (dc, ac) = (tables(Class::Dc, has_dc && !refines)?, tables(Class::Ac, has_ac)?);
    let read_block = |bits: &mut Bits, history: &mut History, member: usize, block: &mut Block| {
        if has_dc && refines {
            bits.refill();
            block[0] |= (bits.take(1) as i16) << band.shift;
        } else if has_dc {
            let (last, (_, size)) = (&mut history.last_dc[member], symbol(bits, &dc[member]));
            *last = last.wrapping_add(bits.take_signed(size));
            block[0] = *last << band.shift;
        }
        if has_ac && refines {
            refine_ac(bits, &ac[member], band, &mut history.idle_blocks, block);
        } else if has_ac && history.idle_blocks > 0 {
            history.idle_blocks -= 1;
        } else if has_ac {
            let run = first_ac(bits, &ac[member], band, block);
            history.idle_blocks = if is_sequential { 0 } else { (1 << run) + bits.take(run) - 1 };
        }
    };

    let (Pass { input, coefficients, .. }, count) = (pass, rows * columns);
    let interval = if scan.tables.restart_interval == 0 { count } else { scan.tables.restart_interval };
    let (mut buffer, mut is_starved, mut whole) = (Scratch::new(input.len() + PADDING)?, false, rows);
    for (number, first) in (0..count).step_by(interval).enumerate() {
        if number > 0 && markers::seek_restart(input, number - 1) {
            is_starved = false;
        }
        let (mut bits, mut history) = (unstuff(input, &mut buffer), History::default());
        for unit in first..count.min(first + interval) {
            if is_starved {
                break;
            }
            let (row, column) = (unit / columns, unit % columns);
            for slot in &slots {
                let block = &mut coefficients.blocks()[slot.start + row * slot.steps[0] + column * slot.steps[1]];
                read_block(&mut bits, &mut history, slot.member, block);
            }
            is_starved = bits.overran();
            whole = if is_starved { whole.min(row) } else { whole };
        }
    }
    Ok(whole)
}

/// Bits that are no code count as the symbol 0, one bit longer than the longest code.
fn symbol(bits: &mut Bits, table: &Table) -> (u32, u32) {
    table.read(bits).unwrap_or_else(|| {
        bits.skip(17);
        (0, 0)
    })
}

/// A coefficient past the block's end lands on its last. Gives the size of the run of empty blocks that follows.
fn first_ac(bits: &mut Bits, table: &Table, band: Band, block: &mut Block) -> u32 {
    let mut next = band.first;
    while next <= band.last {
        let (zeros, size) = symbol(bits, table);
        next += zeros as usize;
        if size > 0 {
            block[next.min(63)] = bits.take_signed(size) << band.shift;
        } else if zeros < 15 {
            return zeros;
        }
        next += 1;
    }
    0
}

/// A new coefficient counts as one bit, whatever size it claims, and one with no room lands past the band.
fn refine_ac(bits: &mut Bits, table: &Table, band: Band, idle: &mut u32, block: &mut Block) {
    let (step, mut next) = (1 << band.shift, band.first);
    while next <= band.last {
        let (mut zeros, size) = if *idle == 0 { symbol(bits, table) } else { (64, 0) };
        if size == 0 && zeros < 15 {
            (*idle, zeros) = ((1 << zeros) + bits.take(zeros), 64);
        }
        let value = (size > 0).then(|| bits.take_signed(1) * step);
        while next <= band.last && (block[next] != 0 || zeros > 0) {
            bits.refill();
            match block[next] {
                0 => zeros -= 1,
                known if bits.take(1) == 1 && known & step == 0 => {
                    block[next] = known.wrapping_add(known.signum() * step)
                }
                _ => {}
            }
            next += 1;
        }
        if let Some(value) = value {
            block[next.min(63)] = value;
        }
        next += 1;
    }
    *idle = idle.saturating_sub(1);
}
