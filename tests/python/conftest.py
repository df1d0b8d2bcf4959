import numpy as np
import pyopencl as cl
import pytest

import clpulse


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("CLPULSE_CACHE_DIR", str(tmp_path))


@pytest.fixture(scope="session")
def context():
    return cl.create_some_context(interactive=False)


@pytest.fixture
def raw(context):
    return cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)


@pytest.fixture
def queue(raw):
    return clpulse.Queue(raw)


@pytest.fixture
def buffer(context):
    """It holds the 32-bit integers 10 and 20."""
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.array([10, 20], np.int32))


@pytest.fixture
def hold(raw):
    """Holds the queue back until it is called."""
    held = [cl.UserEvent(raw.context)]
    cl.enqueue_barrier(raw, wait_for=held)

    def release():
        if held:
            held.pop().set_status(cl.command_execution_status.COMPLETE)

    yield release
    release()
