"""Measures what maskgate costs: a request beside other proxies, and each feature at scale.

Everything runs on loopback, on Linux. The proxy under test has one core to itself; the load and the
upstream share another. Each measurement starts a new proxy with an empty state folder on a disk, so
maskgate pays for syncing every attestation. CPU is the user and kernel time of all the proxy's threads.
Ratios carry over to other hardware better than absolute figures do.

Each part describes its own method, and `cli` lists them.
"""
