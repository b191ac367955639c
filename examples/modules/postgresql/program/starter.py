# Starts Patroni, and mends two faults of version 3.0.2.
from patroni.__main__ import main
from patroni.dcs.etcd3 import PatroniEtcd3Client
from patroni.version import __version__

unguarded_put = PatroniEtcd3Client.put


def put(client, key, value, lease=None, create_revision=None, mod_revision=None, retry=None):
    """A primary that wakes from a hang finds its own name in a stale cache, and writes the leader's key back without a comparison.
    Its successor then steps down, and drops the commits that it has acknowledged."""
    if key == client._etcd3.leader_path and create_revision is None:
        seen = client._etcd3.cluster
        mod_revision = seen.leader.index if seen and seen.leader else -1
    return unguarded_put(client, key, value, lease, create_revision, mod_revision, retry)


def use_current_api(client, *_, **__):
    """etcd calls its cluster 3.0.0 until every founder has run once. Patroni would then ask for an API that the servers lack."""
    client._cluster_version, client.version_prefix = (3, 4, 0), "/v3"


if __name__ == "__main__":
    if __version__ == "3.0.2":
        PatroniEtcd3Client.put, PatroniEtcd3Client._ensure_version_prefix = put, use_current_api
    main()
