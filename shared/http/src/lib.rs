//! The HTTP API and the history page.
