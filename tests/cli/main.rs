//! Tests that drive the real binary. One test program, so that it links once.

mod check_device;
mod device;
mod eval;
mod explain;
mod fetch_discourse;
mod fetch_faults;
mod fetch_github;
mod fetch_keys;
mod fetch_labels;
mod fetch_mock;
mod fetch_resume;
mod fetch_stack_exchange;
mod formats;
mod mess;
mod mock_device;
mod report;
mod run;
mod similar;
mod serve_guards;
mod serve_limits;
mod serve_protocol;
mod serve_review;
mod server;
mod tables;
