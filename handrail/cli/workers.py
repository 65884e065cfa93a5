"""`--jobs` and `--ray`, which `eval` and `stress` share."""

from handrail.evaluation.pool import Pool
from handrail.formats.errors import UserError

MOST_JOBS = 64


def open_pool(jobs: int | None, ray: str | None, usual: int = 1) -> Pool:
    """Use it in a `with`. `usual` is the number of local processes if `--jobs` is not given."""
    if ray is None:
        from handrail.evaluation.pool.processes import Processes

        size = jobs or usual
        return Pool(size, Processes() if size > 1 else None)

    from handrail.evaluation.pool.cluster import Cluster

    cluster = Cluster(ray)
    if not (size := jobs or min(cluster.cores, MOST_JOBS)):
        cluster.close()
        raise UserError(f"--ray {ray}: the cluster has no CPU to offer. If it grows on demand, give --jobs")
    return Pool(size, cluster)
