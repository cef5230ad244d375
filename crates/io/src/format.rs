//! The formats, and telling which one a file has.

use std::path::Path;

use crate::collector::Collector;
use crate::error::Fault;
use crate::source::Source;
use crate::{Place, las, npy, obj, off, ply, stl, table};

struct Format {
    extensions: &'static [&'static str],
    signature: Option<&'static [u8]>,
    has_faces: bool,
    read: fn(&mut Source, &mut Collector) -> Result<(), Fault>,
}

const FORMATS: [Format; 7] = [
    Format { extensions: &["ply"], signature: Some(ply::SIGNATURE), has_faces: true, read: ply::read },
    Format { extensions: &["obj"], signature: None, has_faces: true, read: obj::read },
    Format { extensions: &["stl"], signature: None, has_faces: true, read: stl::read },
    Format { extensions: &["off"], signature: None, has_faces: true, read: off::read },
    Format { extensions: &["npy"], signature: Some(npy::SIGNATURE), has_faces: false, read: npy::read },
    Format {
        extensions: &["las", "laz"],
        signature: Some(las::SIGNATURE),
        has_faces: false,
        read: las::read,
    },
    Format {
        extensions: &["xyz", "csv", "tsv", "txt", "pts", "asc", "xyzn", "xyzrgb", "extxyz"],
        signature: None,
        has_faces: false,
        read: table::read,
    },
];

/// What is often found under a mesh's name in place of the mesh.
const IMPOSTORS: [(&[u8], &str); 4] = [
    (b"version https://git-lfs", "this is a Git LFS pointer; fetch the file itself with `git lfs pull`"),
    (b"ncols", "this is an Esri raster, which has heights and no coordinates; export its cells as XYZ"),
    (b"\x1f\x8b", "this is a gzip file; unpack it first"),
    (b"PK\x03\x04", "this is a zip, .npz or .xlsx archive; unpack it, or save it in another format"),
];

const LONGEST_SIGNATURE: usize = 32;

pub(crate) fn read(path: &Path, source: &mut Source, out: &mut Collector) -> Result<(), Fault> {
    let extension = path.extension().unwrap_or_default();
    // Its first bytes are free text, which can look like anything below.
    if extension.eq_ignore_ascii_case("stl") && stl::has_binary_length(source)? {
        return stl::read(source, out);
    }
    source.follow_byte_order_mark()?;
    let start = source.peek(LONGEST_SIGNATURE)?;
    if start.is_empty() {
        return Err(Place::Byte(0).fault("the file is empty"));
    }
    let starts_with = |text: &[u8]| start.get(..text.len()).is_some_and(|own| own.eq_ignore_ascii_case(text));
    if let Some((_, advice)) = IMPOSTORS.iter().find(|(signature, _)| starts_with(signature)) {
        return Err(Fault::unsupported(*advice));
    }
    // A table's title may start with the letters of a signature.
    let is_signed = |signature: &[u8]| {
        start
            .strip_prefix(signature)
            .is_some_and(|rest| !matches!(rest, [b'a'..=b'z', ..] | [b' ', b'!'..=b'~', ..]))
    };
    let signed = FORMATS.iter().find(|format| format.signature.is_some_and(is_signed));
    let named =
        FORMATS.iter().find(|format| format.extensions.iter().any(|own| extension.eq_ignore_ascii_case(own)));
    let format = signed.or(named).ok_or_else(|| {
        Fault::Unsupported(format!("unknown format; the files that can be read are {}", extensions(|_| true)))
    })?;
    if out.wants_faces() && !format.has_faces {
        let meshes = extensions(|format| format.has_faces);
        return Err(Fault::Unsupported(format!(
            "this format has no faces; the files of meshes are {meshes}"
        )));
    }
    (format.read)(source, out)
}

fn extensions(is_listed: fn(&&Format) -> bool) -> String {
    let listed = FORMATS.iter().filter(is_listed).flat_map(|format| format.extensions);
    listed.map(|extension| format!(".{extension}")).collect::<Vec<_>>().join(", ")
}
