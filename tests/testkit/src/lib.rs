//! Throwaway servers and a driver for the command line.
