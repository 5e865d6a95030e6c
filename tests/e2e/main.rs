//! End-to-end tests of the binary, the Makefile and the manual.

mod anomalies;
mod dynamics;
mod export;
mod faults;
mod forecasts;
mod formats;
mod library;
mod live;
mod make;
mod manual;
mod pipeline;
mod public_data;
mod sandbox;
mod search;
mod sensors;
mod tasks;
