mod conformance;
mod driver;
mod home;
mod queue;
