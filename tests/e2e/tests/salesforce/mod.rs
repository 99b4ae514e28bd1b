//! Salesforce through the command line, against the simulator.

mod deletes;
mod faults;
mod late;
mod loads;
mod replica;
mod shrinking;
mod simulator;
mod values;
