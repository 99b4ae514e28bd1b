//! Chooses the connector for a connection.
