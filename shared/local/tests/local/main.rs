mod conformance;
mod home;
mod queue;
