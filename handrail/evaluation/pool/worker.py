"""What a worker does with a job, wherever it runs, and what the pool makes of its answer."""

import pickle
import sys
from typing import Any

from handrail.evaluation.pool import JobError
from handrail.formats.errors import UserError


class UnfitError(UserError):
    """This worker lacks something that cannot be sent."""


def answer(packed: bytes) -> bytes:
    try:
        job = pickle.loads(packed)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        return pickle.dumps(job(lambda share: None))
    except UnfitError as unfit:
        return pickle.dumps(unfit)
    except Exception as error:
        return pickle.dumps(JobError(f"a worker failed ({type(error).__name__}: {str(error)[:200]})"))


def result_in(answered: bytes) -> Any:
    if isinstance(result := pickle.loads(answered), JobError | UnfitError):
        raise result
    return result
