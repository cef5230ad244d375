//! What grids carry besides their trees, from a file to a file.

use super::blind::BlindData;
use super::channel::Channel;

#[derive(Clone, Default)]
pub(crate) struct Attachments {
    /// Their names differ, and their rows run on through the members.
    pub channels: Vec<Channel>,
    /// By member. Those past its end have none. It goes with the voxels from before any rebuild.
    pub blind: Vec<Vec<BlindData>>,
    pub stored_type: Option<&'static str>,
}

impl Attachments {
    pub fn blind_of(&self, member: usize) -> &[BlindData] {
        self.blind.get(member).map_or(&[], Vec::as_slice)
    }

    pub fn is_empty(&self) -> bool {
        self.channels.is_empty() && self.blind.is_empty() && self.stored_type.is_none()
    }
}
