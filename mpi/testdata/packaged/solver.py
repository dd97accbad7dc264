"""Uses mpi4py's objects, buffers and windows, and writes one HDF5 file from all ranks."""
import h5py
import numpy as np
from mpi4py import MPI

assert MPI.Get_library_version().startswith("rankwire")
world = MPI.COMM_WORLD
rank, size = world.rank, world.size
assert world.sendrecv({"from": rank}, (rank + 1) % size) == {"from": (rank - 1) % size}
assert world.allreduce([rank]) == list(range(size))

try:
    world.Send(b"", size)
    raise AssertionError("a send to no rank succeeded")
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK and "is not among" in str(error)

window = MPI.Win.Allocate(8, 8, comm=world)
np.frombuffer(window.tomemory(), "i8")[0] = 0
window.Fence()
window.Accumulate(np.array([rank + 1]), 0)
window.Fence()
assert rank > 0 or np.frombuffer(window.tomemory(), "i8")[0] == size * (size + 1) // 2
window.Free()

whole = np.arange(20.0 * size).reshape(5, 4 * size)
with h5py.File("grid.h5", "w", driver="mpio", comm=world) as file:
    grid = file.create_dataset("grid", whole.shape, "f8")
    with grid.collective:
        grid[:, rank::size] = whole[:, rank::size]
with h5py.File("grid.h5") as file:
    assert (file["grid"][:] == whole).all()
print("right")
