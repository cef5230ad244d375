//! The `broadleaf` command.
