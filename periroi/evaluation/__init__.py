"""Tests runs on a protocol: leaks, covariates, attributes, results and exports."""
