//! Tests that drive the real binary. One test program, so that it links once.

mod formats;
mod mess;
mod fetch_discourse;
mod fetch_faults;
mod fetch_github;
mod fetch_keys;
mod fetch_labels;
mod fetch_mock;
mod fetch_resume;
mod fetch_stack_exchange;
mod run;
mod tables;
