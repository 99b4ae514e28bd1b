//! SQLite, MySQL and every pair of the three databases, through the command line.

mod copy;
mod mysql_ddl;
mod mysql_server;
mod mysql_source;
mod mysql_stored;
mod mysql_target;
mod mysql_values;
mod pairs;
mod random;
mod samples;
mod sqlite_cursors;
mod sqlite_files;
mod sqlite_values;
