"""A Ray cluster of one node on the loopback. It prints its address, and ends when its input does."""

import sys
from unittest import mock

import ray
from ray._private.node import Node

# Even with the dashboard and usage statistics off, the dashboard's process would ask three clouds' metadata servers.
with mock.patch.object(Node, "start_api_server"):
    cluster = ray.init(
        "local",
        num_cpus=1,
        include_dashboard=False,
        object_store_memory=100 << 20,
        _node_ip_address="127.0.0.1",
        _temp_dir=sys.argv[1],
    )
print(cluster.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
