# Starts Patroni, and mends one fault of version 3.0.2. A primary that wakes from a hang finds its own name in a stale cache, and writes
# the leader's key back without a comparison. Its successor then steps down, and drops the commits that it has acknowledged.
from patroni.__main__ import main
from patroni.dcs.etcd3 import PatroniEtcd3Client
from patroni.version import __version__

unguarded_put = PatroniEtcd3Client.put


def put(client, key, value, lease=None, create_revision=None, mod_revision=None, retry=None):
    if key == client._etcd3.leader_path and create_revision is None:
        seen = client._etcd3.cluster
        mod_revision = seen.leader.index if seen and seen.leader else -1
    return unguarded_put(client, key, value, lease, create_revision, mod_revision, retry)


if __name__ == "__main__":
    if __version__ == "3.0.2":
        PatroniEtcd3Client.put = put
    main()
