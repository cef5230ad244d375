//! The formats, and telling which one a file has.

use std::path::Path;

use crate::error::Fault;
use crate::source::Source;
use crate::{Mesh, Place, npy, obj, ply};

/// How much of a file the caller will use.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    Points,
    Mesh,
}

struct Format {
    extension: &'static str,
    signature: Option<&'static [u8]>,
    read: fn(&mut Source, Wanted) -> Result<Mesh, Fault>,
}

const FORMATS: [Format; 3] = [
    Format { extension: "ply", signature: Some(ply::SIGNATURE), read: ply::read },
    Format { extension: "obj", signature: None, read: obj::read },
    Format { extension: "npy", signature: Some(npy::SIGNATURE), read: npy::read },
];

/// What is often found under a mesh's name in place of the mesh.
const IMPOSTORS: [(&[u8], &str); 3] = [
    (b"version https://git-lfs", "this is a Git LFS pointer; fetch the file itself with `git lfs pull`"),
    (b"\x1f\x8b", "this is a gzip file; unpack it first"),
    (b"PK\x03\x04", "this is a zip or .npz archive; unpack it first"),
];

const LONGEST_SIGNATURE: usize = 32;

pub(crate) fn read(path: &Path, wanted: Wanted) -> Result<Mesh, Fault> {
    let mut source = Source::open(path)?;
    let format = recognise(path, source.peek(LONGEST_SIGNATURE)?)?;
    (format.read)(&mut source, wanted)
}

fn recognise(path: &Path, start: &[u8]) -> Result<&'static Format, Fault> {
    if start.is_empty() {
        return Err(Place::Byte(0).fault("the file is empty"));
    }
    if let Some((_, advice)) = IMPOSTORS.iter().find(|(signature, _)| start.starts_with(signature)) {
        return Err(Fault::Unsupported((*advice).into()));
    }
    let extension = path.extension().unwrap_or_default();
    let signed = FORMATS.iter().find(|format| format.signature.is_some_and(|bytes| start.starts_with(bytes)));
    let named = FORMATS.iter().find(|format| extension.eq_ignore_ascii_case(format.extension));
    signed.or(named).ok_or_else(|| {
        let known = FORMATS.map(|format| format.extension).join(", .");
        Fault::Unsupported(format!("unknown format; the files that can be read are .{known}"))
    })
}
