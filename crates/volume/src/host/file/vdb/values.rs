//! A node's values. Where the inactive ones are of at most two kinds, only the active ones are listed.

use std::borrow::Cow;

use broadleaf_algorithms::require;
use broadleaf_device::ScalarType;
use bytemuck::pod_read_unaligned;
use half::f16;

use super::super::codec::{append_frame, inflate};
use super::{ACTIVE_MASK, BLOSC, ZIP};
use crate::host::metadata::Unread;
use crate::{Codec, Error, Result};

/// The byte that starts a node's values, by what the inactive ones are.
const BACKGROUND: u8 = 0;
const MINUS_BACKGROUND: u8 = 1;
const ONE_OTHER: u8 = 2;
/// A mask chooses the second of each pair.
const EITHER_BACKGROUND: u8 = 3;
const OTHER_OR_BACKGROUND: u8 = 4;
const TWO_OTHERS: u8 = 5;
const ALL_LISTED: u8 = 6;

pub fn has_bit(mask: &[u8], bit: usize) -> bool {
    mask[bit / 8] >> (bit % 8) & 1 != 0
}

/// How one grid's values are stored.
pub struct Values {
    pub scalar: ScalarType,
    pub background: Vec<u8>,
    pub compression: u32,
    pub are_halves: bool,
}

impl Values {
    fn minus_background(&self) -> Vec<u8> {
        let negated = |number: &[u8]| match self.scalar {
            ScalarType::I32 => pod_read_unaligned::<i32>(number).wrapping_neg().to_le_bytes().to_vec(),
            ScalarType::I64 => pod_read_unaligned::<i64>(number).wrapping_neg().to_le_bytes().to_vec(),
            _ => [&number[..number.len() - 1], &[number[number.len() - 1] ^ 0x80]].concat(),
        };
        self.background.chunks(self.scalar.size()).flat_map(negated).collect()
    }

    fn decompressed<'a>(&self, unread: &mut Unread<'a>, size: usize) -> Result<Cow<'a, [u8]>> {
        let length = if self.compression & (ZIP | BLOSC) == 0 {
            -(size as i64)
        } else {
            unread.read("a compressed length")?
        };
        let (at, stored) = (unread.position, unread.take(length.unsigned_abs() as usize, "a node's values")?);
        let mut bytes = Cow::Borrowed(if size > 0 { stored } else { &[] });
        if length > 0 && size > 0 && self.compression & BLOSC != 0 {
            bytes = Vec::new().into();
            append_frame(stored, size as u64, bytes.to_mut())?;
        } else if length > 0 && size > 0 {
            bytes = inflate(stored, size as u64)?.into();
        }
        require!(
            bytes.len() == size,
            Malformed,
            "the values at byte {at} have {} bytes, not {size}",
            bytes.len()
        );
        Ok(bytes)
    }

    fn listed<'a>(&self, unread: &mut Unread<'a>, count: usize) -> Result<Cow<'a, [u8]>> {
        let size = count * self.background.len();
        if !self.are_halves {
            return self.decompressed(unread, size);
        }
        let halves = if count == 0 {
            Cow::default()
        } else {
            self.decompressed(unread, size / self.scalar.size() * 2)?
        };
        let halves = halves.as_chunks().0.iter().map(|&half| f16::from_le_bytes(half));
        Ok(match self.scalar {
            ScalarType::F32 => halves.flat_map(|half| half.to_f32().to_le_bytes()).collect(),
            _ => halves.flat_map(|half| half.to_f64().to_le_bytes()).collect(),
        })
    }

    /// Reads the values of a node with this active mask to the starts of `slots`.
    pub fn read<'a>(
        &self,
        unread: &mut Unread<'_>,
        active: &[u8],
        slots: impl Iterator<Item = &'a mut [u8]>,
    ) -> Result<()> {
        const WHAT: &str = "a node's inactive values";
        let (at, kind, size) = (unread.position, unread.read::<u8>(WHAT)?, self.background.len());
        let (minus, own) = (self.minus_background(), &self.background[..]);
        let inactive = match kind {
            BACKGROUND | ALL_LISTED => [own; 2],
            MINUS_BACKGROUND | EITHER_BACKGROUND => [&minus, own],
            ONE_OTHER | OTHER_OR_BACKGROUND => [unread.take(size, WHAT)?, own],
            TWO_OTHERS => [unread.take(size, WHAT)?, unread.take(size, WHAT)?],
            _ => {
                return Err(Error::Malformed(format!(
                    "the values at byte {at} are of an unknown kind, {kind}"
                )));
            }
        };
        let choices = unread
            .take(if (EITHER_BACKGROUND..=TWO_OTHERS).contains(&kind) { active.len() } else { 0 }, WHAT)?;
        let lists_all = kind == ALL_LISTED || self.compression & ACTIVE_MASK == 0;
        let count = active.iter().map(|byte| if lists_all { 8 } else { byte.count_ones() as usize }).sum();
        let listed = self.listed(unread, count)?;
        let mut listed = listed.chunks(size);
        for (slot, target) in slots.enumerate() {
            let own = (lists_all || has_bit(active, slot)).then(|| listed.next()).flatten();
            target[..size].copy_from_slice(
                own.unwrap_or_else(|| inactive[usize::from(!choices.is_empty() && has_bit(choices, slot))]),
            );
        }
        Ok(())
    }

    /// Writes the values of a node with this active mask. `None` is a slot that has a child.
    pub fn write<'a>(
        &self,
        target: &mut Vec<u8>,
        codec: Codec,
        active: &[u8],
        slots: impl Iterator<Item = Option<&'a [u8]>> + Clone,
    ) -> Result<()> {
        let (minus, mut choices, mut kind) =
            (self.minus_background(), vec![u8::MAX; active.len()], BACKGROUND);
        for (slot, value) in slots.clone().enumerate() {
            if let Some(value) = value.filter(|value| !has_bit(active, slot) && **value != self.background) {
                choices[slot / 8] ^= 1 << (slot % 8);
                kind = kind.max(if *value == minus { EITHER_BACKGROUND } else { ALL_LISTED });
            }
        }
        target.push(kind);
        if kind == EITHER_BACKGROUND {
            target.extend(choices);
        }
        let mut listed = Vec::new();
        for (_, value) in slots.enumerate().filter(|&(slot, _)| kind == ALL_LISTED || has_bit(active, slot)) {
            listed.extend(value.unwrap_or(&self.background));
        }
        if codec != Codec::None {
            // A compressed piece starts with its length, and one that is stored as it is with minus that.
            let piece = codec.encode(listed.clone()).map_err(|error| Error::Invalid(error.to_string()))?;
            if !listed.is_empty() && piece.len() < listed.len() {
                listed = piece;
            } else {
                target.extend((-(listed.len() as i64)).to_le_bytes());
            }
        }
        target.extend(listed);
        Ok(())
    }
}
