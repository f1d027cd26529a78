"""Tests runs on a protocol, and writes their metrics, report and exports."""
