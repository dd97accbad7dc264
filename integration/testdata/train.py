"""A torchrun-style script. Its last rank fails once, so the job must restart."""
import os
import sys

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
total = torch.tensor([rank + 1])
dist.all_reduce(total)
attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
if attempt == 0 and rank == size - 1:
    sys.exit("the first attempt fails")
dist.barrier()
print(f"rank {rank} of {size}, local {os.environ['LOCAL_RANK']}: sum {total.item()} in attempt {attempt}")
dist.destroy_process_group()
