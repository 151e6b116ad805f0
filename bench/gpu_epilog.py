"""A clean Slurm epilog on a real GPU, against nvidia-smi."""

from timing import CUWHY, Command, medians, print_ratio

JOB = {"SLURM_JOB_ID": "1", "SLURM_JOB_GPUS": "0", "CUDA_VISIBLE_DEVICES": "0", "SLURM_JOB_UID": "1000"}

if __name__ == "__main__":
    epilog = Command([CUWHY, "hook", "slurm-epilog", "--config", "/dev/null"], JOB)
    print_ratio(medians({"epilog": epilog, "nvidia-smi": Command(["nvidia-smi"])}, rounds=7), "epilog", "nvidia-smi", 1)
