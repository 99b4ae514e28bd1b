//! Salesforce as a source.
