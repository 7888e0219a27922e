//! Tests that drive the real binary. One test program, so that it links once.

mod formats;
mod mess;
mod run;
mod tables;
