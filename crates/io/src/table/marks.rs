//! Telling a decimal comma from one that separates thousands, by the other coordinates of the file.

use crate::error::{Fault, Place};
use crate::text::quoted;

/// The first coordinate that was written each way.
#[derive(Default)]
pub(super) struct Marks {
    point: Option<(Place, String)>,
    comma: Option<(Place, String)>,
    has_whole_number: bool,
    /// Whether some comma is not where one between thousands would be.
    has_decimal_comma: bool,
}

impl Marks {
    #[inline]
    pub fn note(&mut self, cell: &[u8], place: Place) -> Result<(), Fault> {
        let Some(at) = cell.iter().position(|byte| b".,#".contains(byte)).filter(|&at| cell[at] != b'#')
        else {
            self.has_whole_number = true;
            return Ok(());
        };
        let (own, other) = if cell[at] == b'.' {
            (&mut self.point, &self.comma)
        } else {
            let whole = cell[..at].strip_prefix(b"-").unwrap_or(&cell[..at]);
            let may_be_thousands =
                matches!(whole, [b'1'..=b'9', ..]) && whole.len() <= 3 && cell.len() - at == 4;
            self.has_decimal_comma |= !may_be_thousands;
            (&mut self.comma, &self.point)
        };
        if let Some((earlier, text)) = other {
            return Err(place.fault(format!(
                "{} and {text} on {earlier} have different decimal marks; use one, and no separator of thousands",
                quoted(cell)
            )));
        }
        own.get_or_insert_with(|| (place, quoted(cell)));
        Ok(())
    }

    /// Whole numbers in groups of thousands have no comma below 1,000, where three decimals would have one.
    pub fn finish(self) -> Result<(), Fault> {
        match self.comma {
            Some((place, text)) if self.has_whole_number && !self.has_decimal_comma => Err(place.fault(format!(
                "the comma in {text} may mark decimals or thousands; use a decimal point, and no separator of thousands"
            ))),
            _ => Ok(()),
        }
    }
}
