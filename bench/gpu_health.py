"""What each of NVML's health queries costs on GPU 0, the first time that a process asks it."""

import ctypes
import struct
import time

FIELDS = {"recovery action": [230], "ECC": [1, 4], "retired pages": [29, 30, 31], "remapped rows": [144, 145]}
FIELDS |= {"PCIe replays": [94], "NVLink count": [91], "NVLink states": [165] * 18}
CALLS = ["CurrentClocksEventReasons", "EnforcedPowerLimit", "MaxPcieLinkWidth", "CurrPcieLinkWidth", "UtilizationRates"]
RECORD = struct.Struct("IIqqiiQ")


def main() -> None:
    nvml = ctypes.CDLL("libnvidia-ml.so.1")

    def timed(name: str, *arguments: object) -> str:
        start = time.perf_counter()
        code = nvml[name](*arguments)
        return f"{(time.perf_counter() - start) * 1000:7.2f} ms, code {code}"

    device = ctypes.c_void_p()
    print(f"{'init':26}", timed("nvmlInit_v2"))
    print(f"{'handle':26}", timed("nvmlDeviceGetHandleByIndex_v2", 0, ctypes.byref(device)))
    for label, ids in FIELDS.items():
        asked = b"".join(RECORD.pack(one, at if one == 165 else 0, 0, 0, 0, 3, 0) for at, one in enumerate(ids))
        records = ctypes.create_string_buffer(asked, len(asked))
        cost = timed("nvmlDeviceGetFieldValues", device, len(ids), records)
        print(f"{label:26}", cost, "(type, code, value):", [one[4:] for one in RECORD.iter_unpack(records.raw)][:3])
    for call in CALLS:
        value = ctypes.c_uint64()
        print(f"{call:26}", timed(f"nvmlDeviceGet{call}", device, ctypes.byref(value)), value.value)
    print(f"{'InfoROM':26}", timed("nvmlDeviceValidateInforom", device))


if __name__ == "__main__":
    main()
