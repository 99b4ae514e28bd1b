//! Every decision of a run, each a function of what is known.
