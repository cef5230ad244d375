//! Geometry for kernels.
#![cfg_attr(target_arch = "nvptx64", no_std)]
