"""Finds faults and leaks in manifests and protocols, whoever wrote or edited them."""
