//! Point and mesh files.
