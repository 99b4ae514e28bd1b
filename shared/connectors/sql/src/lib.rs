//! The SQL that PostgreSQL, MySQL and SQLite share.
